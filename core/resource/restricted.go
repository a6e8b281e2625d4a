package resource

import "strings"

// RestrictedIn finds a resource that users may not name: the value's own, one in its chunks, a licence,
// or a boolean that it asks for as if that were a property of nodes.
func (c Catalog) RestrictedIn(value Value) (name string, found bool) {
	if c.Definition(value.Name).Restricted() {
		return value.Name, true
	}
	for _, d := range c {
		if !d.Restricted() {
			continue
		}
		isLicence := value.Name == Software && c.withLicences(List{value}).Has(d.Name)
		if value.Gives(d.Name) || isLicence || d.Type == Boolean && c.asksForLabel(value, d.Name) {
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
