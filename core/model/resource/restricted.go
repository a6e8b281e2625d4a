package resource

import "strings"

// RestrictedIn finds a resource in a value that users may not set. It may be the value itself, a resource in its
// chunks, a licence in software=, or a boolean that is asked for as a node property.
func (c Catalog) RestrictedIn(value Value) (name string, found bool) {
	if c.Definition(value.Name).Restricted() {
		return value.Name, true
	}
	for _, d := range c {
		if !d.Restricted() {
			continue
		}
		isLicence := value.Name == Software && c.withLicences(List{value}).Has(d.Name)
		if value.Specifies(d.Name) || isLicence || d.Type == Boolean && c.asksForLabel(value, d.Name) {
			return d.Name, true
		}
	}
	return "", false
}

func (c Catalog) asksForLabel(value Value, label string) bool {
	request, _ := c.Build(List{value}, false) // A value that cannot be built is refused for that.
	for _, chunk := range request.Chunks {
		for _, choices := range chunk.Labels {
			if strings.Contains("|"+choices+"|", "|"+label+"|") {
				return true
			}
		}
	}
	return false
}

// WithoutHidden takes out of nodes= or select= the resources that ordinary users may not see.
func (c Catalog) WithoutHidden(value Value) Value {
	for _, d := range c {
		if d.Hidden() {
			value = value.chunksWithout(d.Name)
		}
	}
	return value
}

// VisibleRequest takes out of a request the resources that ordinary users may not see.
func (c Catalog) VisibleRequest(request Request) Request {
	for _, d := range c {
		if d.Hidden() {
			request = request.Without(d.Name)
		}
	}
	return request
}
