package deploy

import (
	"slices"
	"strings"
)

// IsSecret reports whether a variable's name says that it holds a credential.
func IsSecret(name string) bool {
	// Engines have settings such as ..._BYTES_PER_TOKEN, which are no secret.
	if strings.HasSuffix(name, "_PER_TOKEN") {
		return false
	}
	return slices.ContainsFunc([]string{"_TOKEN", "_API_KEY", "_SECRET", "_PASSWORD", "_ACCESS_KEY"}, func(suffix string) bool {
		return strings.HasSuffix("_"+name, suffix)
	})
}

// asVariable spells a flag's name as a variable's.
func asVariable(flag string) string { return strings.ToUpper(strings.ReplaceAll(flag, "-", "_")) }

// SecretFlag is a credential in a command line.
type SecretFlag struct {
	Name  string // spelt as a variable's
	Value string
	Word  int // the index of the word that ends in Value
}

// SecretFlags finds the credentials among a command's words.
func SecretFlags(argv []string) (found []SecretFlag) {
	for i, word := range argv {
		flag, isFlag := strings.CutPrefix(word, "--")
		name, value, joined := strings.Cut(flag, "=")
		switch {
		case !isFlag || !IsSecret(asVariable(name)):
		case joined:
			found = append(found, SecretFlag{asVariable(name), value, i})
		case i+1 < len(argv) && !strings.HasPrefix(argv[i+1], "--"):
			found = append(found, SecretFlag{asVariable(name), argv[i+1], i + 1})
		}
	}
	return found
}
