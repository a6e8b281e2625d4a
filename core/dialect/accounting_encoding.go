package dialect

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Readers split a line at semicolons and spaces, and some of them know quotes. So these characters are
// percent-encoded, along with all that cannot be printed.
const (
	specialInSentences = `%;`
	specialInValues    = specialInSentences + ` "'`
	specialInKeys      = specialInValues + `=`
)

// appendEncoded percent-encodes each byte of the special characters, of unprintable ones, and of what is not UTF-8.
func appendEncoded(out []byte, text, special string) []byte {
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		if c != utf8.RuneError && unicode.IsPrint(c) && !strings.ContainsRune(special, c) {
			out = append(out, text[:size]...)
		} else {
			for _, b := range []byte(text[:size]) {
				out = fmt.Appendf(out, "%%%02X", b)
			}
		}
		text = text[size:]
	}
	return out
}

// DecodeAccounting returns the value that a field of a record stands for. Other systems encode nothing, so a value
// that is not a valid encoding is taken as it is.
func DecodeAccounting(value string) string {
	decoded, err := url.PathUnescape(value)
	if err != nil {
		return value
	}
	return decoded
}
