package tokenizer

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// must ends the test on an error: must(f())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

type files map[string]string

func (f files) folder(t *testing.T) string {
	dir := t.TempDir()
	for name, content := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) open(t *testing.T) *Local {
	t.Helper()
	return must(Open(t.Context(), f.folder(t)))(t)
}

func toAlphabet(text string) string {
	var letters [256]rune
	for r, b := range byteAlphabet {
		if b >= 0 {
			letters[b] = rune(r)
		}
	}
	var out []rune
	for _, b := range []byte(text) {
		out = append(out, letters[b])
	}
	return string(out)
}

// madeUp is a tokenizer.json whose merges build each fragment from the left.
type madeUp struct {
	byteLevel bool
	pipeline  string // its normalizer, pre-tokenizer and decoder
	options   string // of its model
}

func (m madeUp) files() files {
	vocab, merges := map[string]int{}, [][2]string{}
	add := func(token string) bool {
		_, known := vocab[token]
		if !known {
			vocab[token] = len(vocab)
		}
		return !known
	}
	spell := strings.NewReplacer(" ", "▁").Replace
	add("<unk>")
	for b := range 256 {
		if m.byteLevel {
			spell = toAlphabet
			add(spell(string([]byte{byte(b)})))
		} else {
			add(fmt.Sprintf("<0x%02X>", b))
		}
	}
	for i, fragment := range fragments {
		if strings.ContainsAny(fragment, "<[") || i%7 == 6 { // some characters get no token
			continue
		}
		built := ""
		for _, r := range spell(fragment + fragments[i*5%len(fragments)]) {
			if add(string(r)); built != "" && add(built+string(r)) {
				merges = append(merges, [2]string{built, string(r)})
			}
			built += string(r)
		}
	}
	add(spell("abcabc")) // no merge leads here
	var added []string
	for i, content := range []string{"<s>", "</s>", "<|im_start|>", "[L]", "[R]"} {
		added = append(added, fmt.Sprintf(`{"id":%d,"content":%q,"lstrip":%t,"rstrip":%t,"normalized":%t,"single_word":false,"special":false}`,
			len(vocab)+i, content, content == "[L]", content == "[R]", m.byteLevel && content == "</s>"))
	}
	vocabJSON, _ := json.Marshal(vocab)
	mergesJSON, _ := json.Marshal(merges)
	return files{"tokenizer.json": fmt.Sprintf(`{"version":"1.0","added_tokens":[%s],%s,"model":{"type":"BPE",%s"vocab":%s,"merges":%s}}`,
		strings.Join(added, ","), m.pipeline, m.options, vocabJSON, mergesJSON)}
}

func madeUpTiktoken() files {
	var tokens []string
	for b := range 256 {
		tokens = append(tokens, string([]byte{byte(b)}))
	}
	tokens = append(tokens, "bc", "ab", "abc", "th", "the", " the", "\xe4\xb8", "中", "\xad\xe6", "  ", "\n\n", "23")
	var lines strings.Builder
	for rank, token := range tokens {
		fmt.Fprintln(&lines, base64.StdEncoding.EncodeToString([]byte(token)), rank)
	}
	return files{
		"tiktoken.model":        lines.String(),
		"tokenizer_config.json": `{"auto_map":{"AutoTokenizer":["` + kimiClass + `",null]},"added_tokens_decoder":{"269":{"content":"[X]"}}}`,
	}
}

// madeUpModels has every supported component at least once.
func madeUpModels() map[string]files {
	const (
		byteDecoder  = `"decoder":{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false}`
		pieceSteps   = `{"type":"Replace","pattern":{"String":"▁"},"content":" "},{"type":"ByteFallback"},{"type":"Fuse"}`
		pieceDecoder = `"decoder":{"type":"Sequence","decoders":[` + pieceSteps + `,{"type":"Strip","content":" ","start":1,"stop":0}]}`
		fallback     = `"byte_fallback":true,`
	)
	bytesAfter := func(normalizer, first string) string {
		return fmt.Sprintf(`"normalizer":{"type":%q},"pre_tokenizer":{"type":"Sequence","pretokenizers":[%s,
			{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":false,"use_regex":false}]},`+byteDecoder, normalizer, first)
	}
	split := func(pattern, behavior string, invert bool) string {
		return fmt.Sprintf(`{"type":"Split","pattern":{"Regex":%q},"behavior":%q,"invert":%t}`, pattern, behavior, invert)
	}
	metaspace := func(scheme string, split bool) string {
		return fmt.Sprintf(`"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":%q,"split":%t},`+pieceDecoder, scheme, split)
	}
	return map[string]files{
		"bytes":    madeUp{true, `"pre_tokenizer":{"type":"ByteLevel","add_prefix_space":true,"trim_offsets":false},` + byteDecoder, ""}.files(),
		"isolated": madeUp{true, bytesAfter("NFC", split(byteLevelPattern, "Isolated", false)), `"ignore_merges":true,`}.files(),
		"inverted": madeUp{true, bytesAfter("NFKC", split(kimiPattern, "Removed", true)), ""}.files(),
		"removed":  madeUp{true, bytesAfter("NFD", split(`\s+`, "Removed", false)), ""}.files(),
		"previous": madeUp{true, bytesAfter("NFKD", split(`\s`, "MergedWithPrevious", false)), ""}.files(),
		"digits":   madeUp{true, bytesAfter("NFC", `{"type":"Digits","individual_digits":false}`), ""}.files(),
		"prepend": madeUp{false, `"normalizer":{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},
			{"type":"Replace","pattern":{"String":" "},"content":"▁"}]},` + pieceDecoder, fallback}.files(),
		"first":    madeUp{false, metaspace("first", false), fallback}.files(),
		"always":   madeUp{false, metaspace("always", true), fallback}.files(),
		"unknown":  madeUp{false, metaspace("never", true), `"unk_token":"<unk>","fuse_unk":true,`}.files(),
		"tiktoken": madeUpTiktoken(),
	}
}
