package acceptance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// ReadPrompts reads a JSON Lines file. A line has a "prompt", or as in
// SPEED-Bench "turns", of which the first is used. One that names another
// category is left out, unless category is empty.
func ReadPrompts(path, category string) (prompts []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	refuse := func(line int, message string) error {
		return diag.List{{Pos: diag.Pos{File: path, Line: line}, Rule: "bad-prompt", Severity: diag.Error, Message: message}}
	}
	for i, text := range bytes.Split(yamldoc.Text(data), []byte("\n")) {
		var line struct {
			Prompt, Category string
			Turns            []string
		}
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		if err := json.Unmarshal(text, &line); err != nil {
			return nil, refuse(i+1, "want one JSON object on each line: "+err.Error())
		}
		prompt := cmp.Or(line.Prompt, append(line.Turns, "")[0])
		if prompt == "" {
			return nil, refuse(i+1, `the line has neither "prompt" nor "turns"`)
		}
		if category == "" || cmp.Or(line.Category, category) == category {
			prompts = append(prompts, prompt)
		}
	}
	if prompts == nil {
		return nil, refuse(0, fmt.Sprintf("it holds no prompt that is of the category %q, or of none", category))
	}
	return prompts, nil
}
