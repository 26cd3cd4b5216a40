package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"infersweep/internal/diag"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = value
	return nil
}

// choiceFlag declares a flag that takes one of allowed; the first is its default.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	*value = allowed[0]
	cmd.Flags().Var(choice{value, allowed}, name, usage)
}

// formatFlag declares --format; the first of formats is the default.
func formatFlag(cmd *cobra.Command, formats ...string) *string {
	format := new(string)
	choiceFlag(cmd, format, "format", "form of the output", formats...)
	return format
}

// listSeparator cannot occur in a process's arguments.
const listSeparator = "\x00"

// list is a flag in the manner of Python's argparse: it takes every word up to
// the next flag, and a repeat replaces what came before.
type list[T any] struct {
	values *[]T
	parse  func(string) (T, error)
}

func (l list[T]) Type() string { return "list" }

func (l list[T]) String() string { return strings.Trim(fmt.Sprint(*l.values), "[]") }

func (l list[T]) Set(joined string) error {
	*l.values = nil
	for word := range strings.SplitSeq(joined, listSeparator) {
		value, err := l.parse(word)
		if err != nil {
			return err
		}
		*l.values = append(*l.values, value)
	}
	return nil
}

// listFlag declares a flag that takes every word up to the next flag.
func listFlag[T any](cmd *cobra.Command, values *[]T, name, usage string, parse func(string) (T, error)) {
	cmd.Flags().Var(list[T]{values, parse}, name, usage)
}

// word is the parser of a list of plain strings.
func word(s string) (string, error) { return s, nil }

// joinListValues packs the words after each list flag into one argument, since
// pflag gives a flag only one.
func joinListValues(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil {
		return args
	}
	joined := make([]string, 0, len(args))
	for i := 0; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		if flag := cmd.Flags().Lookup(name); !isFlag || flag == nil || flag.Value.Type() != "list" {
			joined = append(joined, args[i])
			continue
		}
		end := i + 1
		for end < len(args) && !strings.HasPrefix(args[end], "-") {
			end++
		}
		if end == i+1 {
			return append(joined, args[i]) // pflag then says that the flag needs an argument
		}
		joined = append(joined, args[i], strings.Join(args[i+1:end], listSeparator))
		i = end - 1
	}
	return joined
}

// suggestFlag adds the nearest real flag to the error for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return errors.New(strings.ReplaceAll(err.Error(), `\x00`, " "))
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if near := diag.Nearest(unknown.GetSpecifiedName(), names); near != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, near)
	}
	return err
}

// storeDir is the folder that --store names.
func storeDir(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("store").Value.String(), os.Getenv("INFERSWEEP_STORE"), "infersweep-data")
}

// writeJSON prints a command's result for --format json.
func writeJSON(w io.Writer, value any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}
