package userdb

import (
	"strings"

	"purser/core/model"
	"purser/core/platform/sssd"
)

// NameOf returns the name, as NSS spells it, of the user whom a text names. That is "" if the text names no user.
// In an outage, NAME@X names no user if X looks like a host.
func (d *Directory) NameOf(text string) (string, error) {
	return d.nameOf(text, LooksLikeHost)
}

// LooksLikeHost tells whether what follows an @ is taken for a host while the directory cannot be asked.
func LooksLikeHost(text string) bool {
	return !strings.Contains(text, ".") && !sssd.HasDomain(text)
}

// isOwnHost is like LooksLikeHost, for the entries of access lists. It accepts only the caller's own host, because
// anything else may be the short name of a domain, and a wrong guess would lift a denial.
func isOwnHost(text, host string) bool {
	isFullName := strings.EqualFold(text, host) && !sssd.HasDomain(text)
	return isFullName || model.SameHost(text, host) && LooksLikeHost(text)
}

func (d *Directory) nameOf(text string, isHost func(string) bool) (string, error) {
	account, err := d.User(text)
	if model.HasCode(err, model.BadUser) {
		return "", nil
	}
	if _, suffix, hasSuffix := model.CutHost(text); err != nil && hasSuffix && isHost(suffix) {
		return "", nil
	}
	return account.Name, err
}
