package userdb

import (
	"strings"

	"purser/core/model"
)

// NameOf returns the name, as NSS spells it, of the user whom a text names. That is "" if the text names no user.
func (d *Directory) NameOf(text string) (string, error) {
	account, err := d.User(text)
	if model.HasCode(err, model.BadUser) {
		return "", nil
	}
	// Entries such as bob@login1 must go on working in an outage. What follows their @ is hardly ever a domain.
	if _, host, hasHost := model.CutHost(text); err != nil && hasHost && !strings.Contains(host, ".") {
		return "", nil
	}
	return account.Name, err
}
