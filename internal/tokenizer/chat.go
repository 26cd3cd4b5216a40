package tokenizer

import (
	"fmt"
	"strings"
	"sync"

	"github.com/ardanlabs/jinja"
)

// chatFormat writes a chat out, up to where the model's next turn begins.
type chatFormat func(messages []Message) (string, error)

// jinjaFormat renders a template as transformers does. It compiles at first
// use, so a template that cannot be read stops only those who need it.
func jinjaFormat(origin, source string, specialTokens map[string]string) chatFormat {
	compile := sync.OnceValues(func() (*jinja.Template, error) {
		source := strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
		// Right after a tag a trim marker has nothing to trim, but the library
		// would trim what came before that tag.
		return jinja.Compile(strings.NewReplacer(
			"%}{%-", "%}{%", "%}{{-", "%}{{", "}}{%-", "}}{%", "}}{{-", "}}{{",
		).Replace(source))
	})
	return func(messages []Message) (text string, err error) {
		template, err := compile()
		if err == nil {
			text, err = template.RenderValues(templateValues(messages, specialTokens))
		}
		if err != nil {
			return "", fmt.Errorf("the chat template of %s: %w", origin, err)
		}
		return text, nil
	}
}

func templateValues(messages []Message, specialTokens map[string]string) map[string]jinja.Value {
	turns := make([]jinja.Value, len(messages))
	for i, m := range messages {
		turns[i] = jinja.NewDict()
		turns[i].AsDict().Set("role", jinja.NewString(m.Role))
		turns[i].AsDict().Set("content", jinja.NewString(m.Content))
	}
	values := map[string]jinja.Value{
		"messages":              jinja.NewList(turns),
		"add_generation_prompt": jinja.NewBool(true),
		"tools":                 jinja.None(),
		"documents":             jinja.None(),
	}
	for name, token := range specialTokens {
		values[name] = jinja.NewString(token)
	}
	return values
}

// WithDeepSeekV4 returns the same tokenizer with the chat format of
// DeepSeek-V4, with thinking on or off. That model has no template.
func (l *Local) WithDeepSeekV4(thinking bool) *Local {
	changed := *l
	changed.format = func(messages []Message) (string, error) { return deepSeekV4(messages, thinking) }
	return &changed
}

func deepSeekV4(messages []Message, thinking bool) (string, error) {
	var text strings.Builder
	text.WriteString("<｜begin▁of▁sentence｜>")
	previous := ""
	for _, m := range messages {
		switch {
		case m.Role == "system":
			text.WriteString(m.Content)
		case m.Role == "user" && previous == "user":
			text.WriteString("\n\n" + m.Content)
		case m.Role == "user":
			text.WriteString("<｜User｜>" + m.Content)
		case m.Role == "assistant" && previous == "user":
			text.WriteString("<｜Assistant｜></think>" + m.Content + "<｜end▁of▁sentence｜>")
		default:
			return "", fmt.Errorf("the DeepSeek-V4 format has no place for the role %q here", m.Role)
		}
		previous = m.Role
	}
	if thinking {
		return text.String() + "<｜Assistant｜><think>", nil
	}
	return text.String() + "<｜Assistant｜></think>", nil
}
