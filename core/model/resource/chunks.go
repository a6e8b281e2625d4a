package resource

import (
	"slices"
	"strconv"
	"strings"
)

// maxCount bounds pieces, cores, GPUs and ranks well below overflow.
const maxCount = 1 << 24

// maxFields bounds the resources and properties of one chunk.
const maxFields = 256

// unsetCores marks a chunk whose core count a job-wide ncpus may still give.
const unsetCores = -1

var labelPattern = pattern(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// ValidLabel tells whether text can be a node's name or property.
func ValidLabel(text string) bool { return len(text) <= 253 && labelPattern().MatchString(text) }

// gpuModes may follow gpus=N in nodes=, and are not node properties.
var gpuModes = []string{"shared", "default", "exclusive", "exclusive_thread", "exclusive_process", "reseterr"}

// parseChunks reads the value of nodes= or select=, which differ in their keys
// and in what a bare word means.
func (c Catalog) parseChunks(spec Value) ([]Chunk, error) {
	var chunks []Chunk
	for part := range strings.SplitSeq(spec.Text, "+") {
		chunk := Chunk{Count: 1, Each: Bundle{Cores: unsetCores}}
		fields := strings.Split(part, ":")
		if longPattern().MatchString(fields[0]) {
			count, err := strconv.ParseInt(fields[0], 10, 64)
			if err != nil || count < 1 || count > maxCount {
				return nil, errorf(BadSyntax, spec.Name, "the count %s is not between 1 and %d", fields[0], maxCount)
			}
			chunk.Count = count
			fields = fields[1:]
		}
		if len(fields) > maxFields {
			return nil, errorf(BadSyntax, spec.Name, "a chunk has more than the limit of %d fields", maxFields)
		}
		for _, field := range fields {
			if err := c.addField(&chunk, spec.Name, field); err != nil {
				return nil, err
			}
		}
		chunks = append(chunks, chunk)
	}
	return chunks, nil
}

// addField applies one colon-separated field, such as ppn=8 or fast, to a chunk. syntax is Nodes or Select.
func (c Catalog) addField(chunk *Chunk, syntax, field string) error {
	key, text, hasValue := strings.Cut(field, "=")
	switch {
	case !ValidLabel(key):
		return errorf(BadSyntax, syntax, "cannot read %q; write %s", field, example(syntax))
	case !hasValue && syntax == Nodes:
		if chunk.Each.GPUs == 0 || !slices.Contains(gpuModes, key) {
			c.addToChunk(chunk, Value{Name: Feature, Type: String, Text: key})
		}
		return nil
	case !hasValue:
		text = "true"
	case key == "ppn":
		cores, err := Long.Parse(Cores, text)
		if err != nil || cores.Amount < 1 {
			return errorf(BadSyntax, syntax, "ppn=%s must be a whole number, 1 or more", text)
		}
		key = Cores
	}
	value, err := c.Parse(key, text)
	if err != nil {
		return err
	}
	if !c.addToChunk(chunk, value) {
		return errorf(NotInChunk, syntax, "%s does not belong inside %s=; put a comma before it", value.Name, syntax)
	}
	return nil
}

func example(syntax string) string {
	if syntax == Nodes {
		return "nodes=2:ppn=8:property"
	}
	return "select=2:ncpus=8:mem=4gb"
}

// addToChunk stores a value in the right part of a chunk. It returns false for a resource that only a whole job can
// have.
func (c Catalog) addToChunk(chunk *Chunk, value Value) bool {
	if value.Name == TorqueGPUs {
		value.Name = GPUs
	}
	d := c.Definition(value.Name)
	switch {
	case value.Name == Ranks:
		chunk.Ranks = value.Amount
	case value.Name == Threads:
		chunk.Threads = value.Amount
	case value.Name == Arch || value.Name == OpSys:
		// Every node runs Linux. Any other value is a property.
		if !strings.EqualFold(value.Text, "linux") {
			chunk.addLabels(value.Text)
		}
	case value.Name == Host || value.Name == Vnode:
		chunk.addLabels(value.Text)
	case value.Name == Feature:
		chunk.addLabels(value.Text)
		value.Text = strings.TrimPrefix(chunk.AsWritten.Get(Feature).Text+":"+value.Text, ":")
	case d.CountedOnNodes():
		chunk.Each = chunk.Each.With(value.Name, value.Amount)
		if value.Name == Cores || value.Name == Mem || value.Name == GPUs && value.Amount > 0 {
			return true
		}
	case d.OnNodes():
		chunk.Constraints = chunk.Constraints.With(value)
		return true
	default:
		return false
	}
	chunk.AsWritten = chunk.AsWritten.With(value)
	return true
}

func (c *Chunk) addLabels(labels ...string) { c.Labels = append(slices.Clip(c.Labels), labels...) }

// parsePlace applies place=, such as scatter:excl, to a request.
func (c Catalog) parsePlace(request *Request, text string) error {
	for word := range strings.SplitSeq(strings.ToLower(text), ":") {
		switch word {
		case "free", "pack", "scatter":
			request.Arrangement = Arrangement(word)
		case "vscatter":
			request.Arrangement = Scatter
		case "excl", "exclhost":
			request.Exclusive = true
		case "shared":
		default:
			group, err := c.parseGroup(word)
			if err != nil {
				return err
			}
			request.Group = group
		}
	}
	return nil
}

// parseGroup reads the group=RESOURCE of place=, and returns the resource's name.
func (c Catalog) parseGroup(word string) (string, error) {
	name, isGroup := strings.CutPrefix(word, "group=")
	if !isGroup {
		return "", errorf(BadValue, Place,
			"%q is not one of free, pack, scatter, excl, shared and group=RESOURCE", word)
	}
	d := c.Definition(name)
	if d.Name == Host || d.Name == Vnode {
		return Host, nil
	}
	if !d.OnNodes() || d.Type != String && d.Type != StringArray {
		return "", errorf(BadValue, Place, "%q is not a string resource of nodes (flag h)", name)
	}
	return d.Name, nil
}

// CheckInChunk refuses a value that select= could not hold.
func (c Catalog) CheckInChunk(value Value) error {
	if strings.ContainsAny(value.Text, ":+") {
		return errorf(BadValue, value.Name, "a value inside a chunk cannot contain a colon or a plus sign")
	}
	_, err := c.Build(List{{Name: Select, Type: String, Text: "1:" + value.String()}}, false)
	return err
}
