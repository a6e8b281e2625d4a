package admin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/cli/console"
	"purser/core/dialect/pbstext"
	"purser/core/model"
)

func runHookStore(c *console.Console, args []string) error {
	flags := console.Flags()
	asJSON := flags.Bool("json", false, "")
	add := flags.String("add", "", "")
	remove := flags.Bool("delete", false, "")
	operands, err := console.AllOperands(flags, args)
	if err != nil {
		return err
	}
	hasValue := len(operands) == 2
	writes := countTrue(hasValue, *add != "", *remove)
	switch {
	case len(operands) > 2 || writes > 1 || writes == 1 && len(operands) == 0:
		return pbstext.Usagef("to write, give a key and then either a value, --add NUMBER or --delete")
	case len(operands) == 0:
		return printStore(c, *asJSON)
	case *remove:
		return c.Client.WriteStore(api.StoreWrite{Key: operands[0]})
	case *add != "":
		return c.Client.WriteStore(api.StoreWrite{Key: operands[0], Value: parseStoreValue(*add), Add: true})
	case hasValue:
		return c.Client.WriteStore(api.StoreWrite{Key: operands[0], Value: parseStoreValue(operands[1])})
	}
	return printStoreValue(c, operands[0], *asJSON)
}

func printStore(c *console.Console, asJSON bool) error {
	entries, err := c.Client.ListStore()
	if err != nil {
		return err
	}
	return printResult(c, entries, asJSON, func() {
		for _, entry := range entries {
			c.Printf("%s = %s\n", console.Printable(entry.Key), console.Printable(entry.Value.String()))
		}
	})
}

// printStoreValue prints the value of one key. As JSON it is a list of one entry.
func printStoreValue(c *console.Console, key string, asJSON bool) error {
	entries, err := c.Client.ListStore()
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry api.StoreWrite) bool { return entry.Key != key })
	if len(entries) == 0 {
		return fmt.Errorf("the store has no key %q", key)
	}
	return printResult(c, entries, asJSON, func() { c.Printf("%s\n", console.Printable(entries[0].Value.String())) })
}

// parseStoreValue reads a word as a number or a boolean if it looks like one, and otherwise as text.
func parseStoreValue(text string) api.StoreValue {
	// ParseFloat also takes NaN, Inf and hexadecimal numbers, which stay text.
	if n, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "nNxX") {
		return api.StoreValue{Kind: model.NumberValue, Number: n}
	}
	switch text {
	case "true":
		return api.StoreValue{Kind: model.BoolValue, Number: 1}
	case "false":
		return api.StoreValue{Kind: model.BoolValue}
	}
	return api.StoreValue{Kind: model.TextValue, Text: text}
}
