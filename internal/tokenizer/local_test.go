package tokenizer

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// spelled returns the tokens of text, with a bar between them.
func spelled(tok *Local, text string) string {
	var tokens []string
	for _, id := range tok.Encode(text) {
		tokens = append(tokens, tok.texts[id])
	}
	return strings.Join(tokens, "|")
}

func TestEncode(t *testing.T) {
	models := madeUpModels()
	for _, c := range []struct{ model, text, want string }{
		{"bytes", "the", " |the"},
		{"bytes", "the<s>the", " |the|<s>| |the"},
		{"isolated", "q \n[L] q [R]\t q", "q|[L]| |q| |[R]|q"},
		{"isolated", "abcabc", "abcabc"},
		{"digits", "abcabc", "ab|ca|b|c"},
		{"digits", "Q\u212a", "Q|K"},
		{"removed", "q  z", "q|z"},
		{"prepend", "the<s> the", " |the|<s>|  |the"},
		{"first", "the<s>Q", " |the|<s>|Q"},
		{"first", "Ω", " |\xce|\xa9"},
		{"unknown", "ΩΩ the", "<unk>| |the"},
		{"tiktoken", "xabcd the中[X]", "x|abc|d| the|中|[X]"},
		{"tiktoken", "1123", "1|1|2|3"},
		{"tiktoken", "<|reserved_token_268|>", "<|reserved_token_268|>"},
	} {
		if got := spelled(models[c.model].open(t), c.text); got != c.want {
			t.Errorf("%s encodes %q as %q, want %q", c.model, c.text, got, c.want)
		}
	}
}

func TestDecodeMendsBrokenCharacters(t *testing.T) {
	if got := madeUpTiktoken().open(t).Decode([]int{0xe4, 0xb8, 'a', 0xff, 0x80, -1, 1 << 30}); got != "\ufffda\ufffd\ufffd" {
		t.Errorf("bytes decode as %q", got)
	}
	// A run of fallback bytes stands or falls as a whole.
	if got := madeUpModels()["first"].open(t).Decode([]int{1 + 'a', 1 + 0xe4, 1 + 0xb8}); got != "\ufffd\ufffd\ufffd" {
		t.Errorf("fallback bytes decode as %q", got)
	}
}

func TestBuiltin(t *testing.T) {
	tok, rng := Builtin(), rand.New(rand.NewPCG(7, 8))
	for range 500 {
		if text := jumble(rng, 10); tok.Decode(tok.Encode(text)) != text {
			t.Fatalf("%q comes back as %q", text, tok.Decode(tok.Encode(text)))
		}
	}
	chat := must(tok.Chat(t.Context(), []Message{{"user", " the thex"}}))(t)
	if got, want := spelled(tok, chat), "<|user|>| the| |t|h|e|x|<|end|>|<|assistant|>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRefusals(t *testing.T) {
	good := madeUpModels()["digits"]["tokenizer.json"]
	change := func(old, changed string) files {
		return files{"tokenizer.json": strings.Replace(good, old, changed, 1)}
	}
	tiktoken := madeUpTiktoken()
	for want, model := range map[string]files{
		`normalizer "Precompiled"`:    change(`"NFC"`, `"Precompiled"`),
		`pre-tokenizer "Whitespace"`:  change(`"Digits"`, `"Whitespace"`),
		`"ByteLevel" after ByteLevel`: change(`"Digits"`, `"ByteLevel"`),
		`behavior "Contiguous"`:       change(`"Digits"`, `"Split","pattern":{"String":"a"},"behavior":"Contiguous"`),
		`"&&" in a split pattern`:     change(`"Digits"`, `"Split","pattern":{"Regex":"[a&&b]"},"behavior":"Isolated"`),
		`decoder "WordPiece"`:         change(`"decoder":{"type":"ByteLevel"`, `"decoder":{"type":"WordPiece"`),
		"dropout":                     change(`"BPE",`, `"BPE","dropout":0.1,`),
		"end_of_word_suffix":          change(`"BPE",`, `"BPE","end_of_word_suffix":"</w>",`),
		"single_word":                 change(`"single_word":false`, `"single_word":true`),
		"the vocabulary lacks":        change(`"merges":[`, `"merges":[["no","such"],`),
		"has the id -1":               change(`"vocab":{`, `"vocab":{"odd":-1,`),
		`model type "Unigram"`:        {"tokenizer.json": `{"model":{"vocab":[["a",0]]}}`},
		`model type "WordPiece"`:      {"tokenizer.json": `{"model":{"type":"WordPiece","vocab":{"a":0}}}`},
		"no BPE vocabulary":           {"tokenizer.json": `{}`},
		"unexpected end":              {"tokenizer.json": good[:100]},
		"git lfs pull":                {"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"},
		"tokenizer_config.json: ":     {"tokenizer.json": good, "tokenizer_config.json": "{"},
		"split pattern is known":      {"tiktoken.model": tiktoken["tiktoken.model"]},
		"line 2":                      {"tiktoken.model": "YQ== 0\nYg== 2\n", "tokenizer_config.json": tiktoken["tokenizer_config.json"]},
	} {
		dir := model.folder(t)
		_, err := Open(t.Context(), dir)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) || errors.Is(err, ErrNotFound) {
			t.Errorf("got %v, want an error with the file and %s", err, want)
		}
	}
}

func TestWeightsAreNotReadAsAVocabulary(t *testing.T) {
	path := filepath.Join(files{"model.gguf": "GGUF"}.folder(t), "model.gguf")
	if err := os.Truncate(path, maxFile+1); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "over 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestMergesAsStrings(t *testing.T) {
	tok := files{"tokenizer.json": `{"decoder":{"type":"Fuse"},"model":{"vocab":{"a":0,"b":1,"c":2,"ab":3,"bc":4},"merges":[ "b c","a b"]}}`,
		"tokenizer_config.json": `{"added_tokens_decoder":{"7":{"content":"<x>"}}}`}.open(t)
	if got := tok.Encode("abcab<x>"); !slices.Equal(got, []int{0, 4, 3, 7}) || tok.VocabSize() != 5 {
		t.Errorf("got %v from %d tokens", got, tok.VocabSize())
	}
}

func TestChatTemplates(t *testing.T) {
	const body = `{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content | trim }} {% endfor %}{%- if add_generation_prompt %}{{ eos_token }}{% endif %}`
	const tokens = `{"bos_token":{"content":"<s>"},"eos_token":"</s>","add_bos_token":true,"pad_token":null`
	for name, c := range map[string]struct {
		files
		want string
	}{
		"in the configuration": {files{"tokenizer_config.json": tokens + `,"chat_template":"` + body + `"}`}, "<s>user: hi </s>"},
		"named":                {files{"tokenizer_config.json": `{"chat_template":[{"name":"default","template":"A"},{"name":"rag","template":"B"}]}`}, "A"},
		"in its own file":      {files{"tokenizer_config.json": `{"chat_template":"old"}`, "chat_template.jinja": "one\r\ntwo\r\n"}, "one\ntwo"},
		"absent":               {files{}, "has no chat template"},
		"raising":              {files{"chat_template.jinja": `{{ raise_exception("no thanks") }}`}, "no thanks"},
	} {
		c.files["tokenizer.json"] = madeUpModels()["bytes"]["tokenizer.json"]
		got, err := c.open(t).Chat(t.Context(), []Message{{"user", " hi\n"}})
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestDeepSeekV4(t *testing.T) {
	tok := Builtin().WithDeepSeekV4(true)
	got := must(tok.Chat(t.Context(), []Message{{"system", "S"}, {"user", "a"}, {"assistant", "b"}, {"user", " c"}, {"user", "d"}}))(t)
	if want := "<｜begin▁of▁sentence｜>S<｜User｜>a<｜Assistant｜></think>b<｜end▁of▁sentence｜><｜User｜> c\n\nd<｜Assistant｜><think>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := tok.Chat(t.Context(), []Message{{"tool", "x"}}); err == nil {
		t.Error("an unknown role was accepted")
	}
	if plain := must(Builtin().Chat(t.Context(), nil))(t); plain != "<|assistant|>" {
		t.Errorf("the original changed too: %s", plain)
	}
}

func TestOpenByName(t *testing.T) {
	model := madeUpTiktoken()
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := model[path.Base(r.URL.Path)]
		if !ok || !strings.HasPrefix(r.URL.Path, "/acme/small/") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Repo-Commit", "c0ffee")
		w.Header().Set("ETag", strings.ReplaceAll(path.Base(r.URL.Path), ".", ""))
		_, _ = w.Write([]byte(content))
	}))
	defer hub.Close()
	for name, value := range map[string]string{"HF_ENDPOINT": hub.URL, "HF_HOME": t.TempDir(), "HF_HUB_CACHE": t.TempDir(),
		"HF_TOKEN": "", "HF_HUB_OFFLINE": "0"} {
		t.Setenv(name, value)
	}
	for _, c := range []struct {
		name           string
		offline, found bool
	}{
		{"acme/small", true, false},
		{"acme/small", false, true},
		{"acme/small", true, true},
		{"acme/other", false, false},
		{"./no/such/folder", false, false},
		{t.TempDir(), false, false},
		{filepath.Join(model.folder(t), "tiktoken.model"), true, true},
	} {
		t.Setenv("HF_HUB_OFFLINE", strconv.FormatBool(c.offline))
		tok, err := Open(t.Context(), c.name)
		if c.found && (err != nil || spelled(tok, "[X]") != "[X]") || !c.found && !errors.Is(err, ErrNotFound) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
