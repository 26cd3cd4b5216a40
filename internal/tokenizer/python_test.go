package tokenizer

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"infersweep/internal/testenv"
)

// fragments are what tokenizers disagree on, to be joined at random.
var fragments = []string{
	" ", "  ", "\n", "\r\n", "\n\n", "\t", "\u00a0", "\u3000", "\u2028", "\u0085", "\x00", "\x1c", "\u200b", "\ufeff", "\ufffd",
	"the", " the", "The", "THE", "camelCase", "'s", "'LL", "'ſ", "a", "b", "ab", "abc", "x_y", "1", "23", "4567", "3.14", "٣", "½", "Ⅷ",
	".", "...", "?!", "//", "-->", "(", "}", "$", "▁", "Ġ", "é", "e\u0301", "\u0301\u0323", "ﬁ", "Å", "ǅ", "ß", "İ",
	"中文", "的", "々", "〇", "\uf900", "ひらがな", "カタカナ", "한국어", "\u1112\u1161\u11ab", "ไทย", "हिन्दी", "عربي", "Привет",
	"😀", "👨\u200d👩\u200d👧", "🇺🇸", "𝒜", "<s>", "</s>", "<0x0A>", "<|im_start|>", "<|endoftext|>", "<|im_", "<think>", "<｜User｜>", "[X]", "[L]", "[R]",
}

func jumble(rng *rand.Rand, n int) string {
	var text strings.Builder
	for range n {
		text.WriteString(fragments[rng.IntN(len(fragments))])
	}
	return text.String()
}

type questions struct {
	Pattern string
	Texts   []string
	IDs     [][]int
	Chats   [][]Message
}

// ask makes texts and ids that cover the whole vocabulary, edge cases and code.
func ask(t *testing.T, tok *Local) questions {
	rng := rand.New(rand.NewPCG(1, 2))
	q := questions{Pattern: kimiPattern, Texts: []string{"", string(must(os.ReadFile("text.go"))(t)), strings.Repeat(" ", 5000) + "x"}}
	for range 2000 {
		q.Texts = append(q.Texts, jumble(rng, 1+rng.IntN(12)))
	}
	all := make([]int, len(tok.texts))
	for i := range all {
		all[i] = i
	}
	q.IDs = slices.Collect(slices.Chunk(all, 500))
	for range 400 {
		ids, below := make([]int, 40), []int{min(300, len(all)), len(all)}[rng.IntN(2)]
		for i := range ids {
			ids[i] = rng.IntN(below)
		}
		q.IDs = append(q.IDs, ids)
	}
	for _, ids := range q.IDs {
		q.Texts = append(q.Texts, tok.Decode(ids))
	}
	if _, err := tok.Chat(t.Context(), []Message{{"user", "a"}}); err == nil || !strings.Contains(err.Error(), "has no chat template") {
		q.Chats = [][]Message{
			{{"user", "a"}},
			{{"user", " \n<b> & \"é\" \n"}},
			{{"system", "Be brief."}, {"user", "Hi"}, {"assistant", "Hello"}, {"user", "Bye"}},
		}
	}
	return q
}

func compareWithPython(t *testing.T, dir string) {
	t.Parallel()
	python := testenv.Program(t, "python3")
	if err := exec.Command(python, "-c", "import tiktoken, tokenizers").Run(); err != nil {
		testenv.Missing(t, "needs Python's jinja2, tiktoken, tokenizers and transformers: %v", err)
	}
	tok := must(Open(t.Context(), dir))(t)
	q := ask(t, tok)
	cmd := exec.CommandContext(t.Context(), python, filepath.Join("testdata", "oracle.py"), dir)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(q))(t)), t.Output()
	var want struct {
		Size         int
		IDs          [][]int
		Texts, Chats []string
	}
	if err := json.Unmarshal(must(cmd.Output())(t), &want); err != nil {
		t.Fatal(err)
	}
	if tok.VocabSize() != want.Size {
		t.Errorf("VocabSize() = %d, want %d", tok.VocabSize(), want.Size)
	}
	for i, text := range q.Texts {
		if got, want := tok.Encode(text), want.IDs[i]; !slices.Equal(got, want) {
			n := agreeing(got, want)
			t.Errorf("text %d, from token %d: got %v %+.12q, want %v %+.12q", i, n, got[n:min(n+6, len(got))], tok.Decode(got[n:]), want[n:min(n+6, len(want))], tok.Decode(want[n:]))
		}
	}
	for i, ids := range q.IDs {
		if got, want := tok.Decode(ids), want.Texts[i]; got != want {
			n := agreeing([]byte(got), []byte(want))
			t.Errorf("ids %d, from byte %d: got %+.20q, want %+.20q", i, n, got[n:], want[n:])
		}
	}
	for i, chat := range q.Chats {
		if got := must(tok.Chat(t.Context(), chat))(t); got != want.Chats[i] {
			t.Errorf("Chat(%q) = %q, want %q", chat, got, want.Chats[i])
		}
	}
}

// agreeing returns the length of the common prefix.
func agreeing[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func TestRealVocabulariesAgreeWithPython(t *testing.T) {
	for _, dir := range testenv.Vocabularies(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) { compareWithPython(t, dir) })
	}
}

func TestMadeUpVocabulariesAgreeWithPython(t *testing.T) {
	for name, model := range madeUpModels() {
		t.Run(name, func(t *testing.T) { compareWithPython(t, model.folder(t)) })
	}
}
