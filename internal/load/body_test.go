package load

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestBodiesAreUpstreams(t *testing.T) {
	c := Completion{Model: "m", Prompt: []string{"a", "b"}, MaxTokens: 9}
	const stream = `"stream":true,"stream_options":{"include_usage":true}`
	if got, want := string(c.AppendBody(nil)), `{"model":"m","prompt":"ab","temperature":0.0,"best_of":1,"max_tokens":9,"logprobs":null,`+stream+`}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	c.Chat, c.IgnoreEOS = true, true
	if got, want := string(c.AppendBody(nil)), `{"model":"m","messages":[{"role":"user","content":"ab"}],"temperature":0.0,"max_completion_tokens":9,`+stream+`,"ignore_eos":true}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func FuzzAppendString(f *testing.F) {
	for c := range rune(0x100) {
		f.Add(strings.Repeat("é", int(c%9))+string(c)+"and more text", string(c))
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		var back string
		if err := json.Unmarshal(AppendString(nil, a, b), &back); err != nil || back != a+b {
			t.Errorf("%q and %q came back as %q: %v", a, b, back, err)
		}
	})
}
