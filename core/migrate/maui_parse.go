package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
)

// parameter is one setting of maui.cfg. That is a line such as "FSDECAY 0.8", or one KEY=VALUE of a line such as
// "USERCFG[bob] MAXJOB=2 PRIORITY=5".
type parameter struct {
	Source
	parameterID
	value string
}

// parameterID holds the parts of NAME[index] KEY[qualifier]. The name and the key are in capitals. A parameter replaces
// an earlier one with the same id, unless it accumulates.
type parameterID struct {
	name, index, key, qualifier string
}

// accumulates reports whether the parameter adds to earlier ones with the same id, instead of replacing them.
func (param parameter) accumulates() bool {
	return strings.HasPrefix(param.name, "ADMIN") || param.name == "NODEAVAILABILITYPOLICY" ||
		param.key == "QLIST" || param.key == "ALIST" || param.key == "FEATURES" || param.key == "GRES"
}

// mauiAliases maps old and abbreviated names of parameters to their usual ones.
var mauiAliases = map[string]string{
	"ADMINS":           "ADMIN1",
	"DIRECTSPECWEIGHT": "CREDWEIGHT",
	"SERVWEIGHT":       "SERVICEWEIGHT",
	"SERVCAP":          "SERVICECAP",
	"SERVICEWCAP":      "SERVICECAP",
	"RESOURCECAP":      "RESCAP",
	"XFCAP":            "XFACTORCAP",
	"TARGWEIGHT":       "TARGETWEIGHT",
	"RESOURCEWEIGHT":   "RESWEIGHT",
	"UFSWEIGHT":        "FSUSERWEIGHT",
	"GFSWEIGHT":        "FSGROUPWEIGHT",
	"AFSWEIGHT":        "FSACCOUNTWEIGHT",
	"BACKFILLTYPE":     "BACKFILLPOLICY",
}

// parse splits maui.cfg into parameters, and reports its unreadable lines.
func (m *mauiImporter) parse(file *File) {
	form := regexp.MustCompile(`^([A-Za-z][A-Za-z0-9_]*)\s*(?:\[\s*([^\]\s]*)\s*\])?(?:\s*=\s*|\s+|$)(.*)$`)
	pair := regexp.MustCompile(`(?:^|\s)([A-Za-z][A-Za-z0-9_.]*)(?:\[([^\]]*)\])?\s*=`)
	dashes := strings.NewReplacer("\u2013", "-", "\u2014", "-", "\u2212", "-", "\u2011", "-")
	read := 0
	for _, line := range m.settingLines(file) {
		match := form.FindStringSubmatch(dashes.Replace(line.Text))
		if match == nil || strings.HasPrefix(match[3], "[") || model.CheckText(match[2]) != nil {
			m.unreadable(line, errors.New("the line is not of the form PARAMETER VALUE, or PARAMETER[NAME] KEY=VALUE"))
			continue
		}
		read++
		name := strings.ToUpper(match[1])
		param := parameter{
			parameterID: parameterID{name: cmp.Or(mauiAliases[name], name), index: match[2]},
			value:       strings.Join(strings.Fields(match[3]), " "),
		}
		if strings.EqualFold(param.index, mauiDefault) && param.name != "CLASSCFG" {
			param.index = mauiDefault
		}
		title := strings.TrimSuffix(param.name+"["+param.index+"]", "[]")
		param.Source = Source{File: file.Name, Line: line.Number, Setting: strings.TrimSpace(title + " " + param.value)}
		key, old := strings.CutPrefix(param.name, "SR")
		switch {
		case old && key != "CFG":
			// SRKEY[index] VALUE is the old way to write SRCFG[index] KEY=VALUE.
			param.parameterID = parameterID{name: "SRCFG", index: cmp.Or(param.index, "0"), key: key}
			m.add(param)
		case credentialKinds[param.name] == "" && !slices.Contains([]string{"SRCFG", "NODECFG", "AMCFG"}, param.name):
			// An index on such a parameter selects a partition or a bucket. Only the first, 0, matters to Purser.
			if param.index == "0" {
				param.index = ""
			}
			m.add(param)
		case param.index == "" && param.name != "SYSCFG" && param.name != "AMCFG":
			m.unreadable(line, fmt.Errorf("%s needs a name in brackets", param.name))
		default:
			if err := m.addPairs(param, title, pair.FindAllStringSubmatchIndex(param.value, -1)); err != nil {
				m.unreadable(line, err)
				m.noteBadStanding(param)
			}
		}
	}
	m.rejectIfUnreadable(read)
}

// add adds a parameter, unless an earlier round of planning found it to be bad.
func (m *mauiImporter) add(param parameter) {
	param.restricts = param.isRestriction()
	if m.skipIfBad(param.Source) {
		m.noteBadStanding(param)
		return
	}
	m.params = append(m.params, param)
	m.last[param.parameterID] = param
}

// noteBadStanding remembers that a standing reservation has a bad key, if the parameter belongs to one.
func (m *mauiImporter) noteBadStanding(param parameter) {
	if param.name == "SRCFG" {
		m.badStandingLines[param.index] = param.Line
	}
}

// addPairs adds a parameter for each KEY=VALUE of a line. keys holds the positions of the keys. A value reaches to
// the next key, so it may be empty or hold spaces.
func (m *mauiImporter) addPairs(line parameter, title string, keys [][]int) error {
	if line.value == "" {
		m.add(line)
	} else if len(keys) == 0 || keys[0][0] != 0 {
		return fmt.Errorf("%q does not begin with KEY=VALUE", line.value)
	}
	for i, at := range keys {
		param := line
		end := len(line.value)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		param.key = strings.ToUpper(line.value[at[2]:at[3]])
		if at[4] >= 0 {
			param.qualifier = line.value[at[4]:at[5]]
		}
		param.value = strings.Trim(line.value[at[1]:end], `"' `)
		// CSKEY is the secret that Maui shared with its allocation manager.
		shown := pick(param.key == "CSKEY", "...", param.value)
		param.Setting = title + " " + strings.TrimSuffix(param.key+"["+param.qualifier+"]", "[]") + "=" + shown
		m.add(param)
	}
	return nil
}

// lastUpper returns the last value of a parameter that has no index, in capitals.
func (m *mauiImporter) lastUpper(name string) string {
	return strings.ToUpper(m.last[parameterID{name: name}].value)
}

// lastNumber returns the last value of a parameter that has no index, or otherwise if that is not a number.
func (m *mauiImporter) lastNumber(name string, otherwise float64) float64 {
	if n, ok := parseNumber(m.lastUpper(name)); ok {
		return n
	}
	return otherwise
}

// parseNumber parses a number, and reports whether it is within the range of a weight.
func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && math.Abs(n) <= maxWeight
}

// number returns a parameter's value as a number. If it is not one, the parameter fails.
func (m *mauiImporter) number(param parameter) float64 {
	n, ok := parseNumber(param.value)
	if !ok {
		m.failf("%s: %q is not a number", cmp.Or(param.key, param.name), param.value)
		return 0
	}
	return n
}

// duration returns a parameter's value in seconds. If it is not a duration, the parameter fails.
func (m *mauiImporter) duration(param parameter) int64 {
	seconds, err := resource.ParseDuration(param.value)
	if err != nil {
		m.failf("%s: %v", cmp.Or(param.key, param.name), err)
	}
	return seconds
}

// choose looks up a parameter's value among the choices. If it is not there, the parameter fails.
func choose[V any](m *mauiImporter, param parameter, choices map[string]V) (choice V, known bool) {
	choice, known = choices[strings.ToUpper(param.value)]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(choices)), ", ")
		m.failf("%s: %q is not one of %s", cmp.Or(param.key, param.name), param.value, names)
	}
	return choice, known
}
