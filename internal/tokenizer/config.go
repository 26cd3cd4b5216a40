package tokenizer

import (
	"encoding/json"
	"slices"
	"strings"
)

// config is tokenizer_config.json.
type config struct {
	Added    map[int32]addedToken `json:"added_tokens_decoder"`
	Template templateChoice       `json:"chat_template"`
	AutoMap  json.RawMessage      `json:"auto_map"`
	// special holds bos_token and its like, which templates use.
	special map[string]string
}

func parseConfig(data []byte) (config, error) {
	c := config{special: map[string]string{}}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return c, err
	}
	for name, value := range fields {
		// A token is its text, or an object that holds it.
		var t addedToken
		if strings.HasSuffix(name, "_token") && (json.Unmarshal(value, &t.Content) == nil || json.Unmarshal(value, &t) == nil) && t.Content != "" {
			c.special[name] = t.Content
		}
	}
	err := json.Unmarshal(data, &c)
	return c, err
}

func (c config) addedTokens() (tokens []addedToken) {
	for id, t := range c.Added {
		t.ID = id
		tokens = append(tokens, t)
	}
	slices.SortFunc(tokens, func(a, b addedToken) int { return int(a.ID - b.ID) })
	return tokens
}

// templateChoice is a template, or the default of a list of named ones.
type templateChoice string

func (t *templateChoice) UnmarshalJSON(data []byte) error {
	var named []struct{ Name, Template string }
	if json.Unmarshal(data, &named) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	for _, n := range named {
		if n.Name == "default" {
			*t = templateChoice(n.Template)
		}
	}
	return nil
}
