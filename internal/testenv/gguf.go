package testenv

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// TinyGGUF writes a model that llama-server loads at once, and returns its
// path: the llama architecture with 2 layers of width 64, random weights, a
// context of 16,384, and a token for each byte and each visible ASCII character.
// It has no chat template, so pass --chat-template chatml.
func TinyGGUF(tb testing.TB) string {
	tb.Helper()
	const layers, width, hidden, heads = 2, 64, 128, 4
	var g gguf
	g.text("general.architecture", "llama")
	g.number("llama.context_length", 16384)
	g.number("llama.embedding_length", width)
	g.number("llama.block_count", layers)
	g.number("llama.feed_forward_length", hidden)
	g.number("llama.attention.head_count", heads)
	g.field("llama.attention.layer_norm_rms_epsilon", ggufFloat, le.AppendUint32(nil, math.Float32bits(1e-5)))
	tokens := g.vocabulary()

	g.tensor("token_embd", width, tokens)
	g.tensor("output_norm", width)
	g.tensor("output", width, tokens)
	for layer := range layers {
		name := func(part string) string { return fmt.Sprintf("blk.%d.%s", layer, part) }
		for _, part := range []string{"attn_q", "attn_k", "attn_v", "attn_output"} {
			g.tensor(name(part), width, width)
		}
		g.tensor(name("attn_norm"), width)
		g.tensor(name("ffn_norm"), width)
		g.tensor(name("ffn_gate"), width, hidden)
		g.tensor(name("ffn_up"), width, hidden)
		g.tensor(name("ffn_down"), hidden, width)
	}
	path := filepath.Join(tb.TempDir(), "tiny.gguf")
	if err := os.WriteFile(path, g.bytes(), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// The types of GGUF's values.
const (
	ggufUint   = 4
	ggufInt    = 5
	ggufFloat  = 6
	ggufString = 8
	ggufArray  = 9
)

var le = binary.LittleEndian

// gguf gathers the three sections of a file.
type gguf struct {
	fieldCount, tensorCount  uint64
	fields, tensors, weights []byte
}

func appendString(b []byte, s string) []byte { return append(le.AppendUint64(b, uint64(len(s))), s...) }

func (g *gguf) field(key string, kind uint32, value []byte) {
	g.fields = append(le.AppendUint32(appendString(g.fields, key), kind), value...)
	g.fieldCount++
}

func (g *gguf) text(key, value string) { g.field(key, ggufString, appendString(nil, value)) }

func (g *gguf) number(key string, value uint32) { g.field(key, ggufUint, le.AppendUint32(nil, value)) }

func (g *gguf) array(key string, kind uint32, count int, values []byte) {
	g.field(key, ggufArray, append(le.AppendUint64(le.AppendUint32(nil, kind), uint64(count)), values...))
}

// vocabulary writes a SentencePiece tokenizer and returns its size.
func (g *gguf) vocabulary() (size int) {
	const normal, unknown, control, singleByte = 1, 2, 3, 6
	var texts, kinds []byte
	add := func(text string, kind uint32) {
		texts, kinds = appendString(texts, text), le.AppendUint32(kinds, kind)
		size++
	}
	add("<unk>", unknown)
	add("<s>", control)
	add("</s>", control)
	for b := range 256 {
		add(fmt.Sprintf("<0x%02X>", b), singleByte)
	}
	add("▁", normal)
	for r := '!'; r <= '~'; r++ {
		add(string(r), normal)
	}
	g.text("tokenizer.ggml.model", "llama")
	g.array("tokenizer.ggml.tokens", ggufString, size, texts)
	g.array("tokenizer.ggml.token_type", ggufInt, size, kinds)
	g.array("tokenizer.ggml.scores", ggufFloat, size, make([]byte, 4*size))
	return size
}

// tensor adds random 32-bit weights. In the output layer the rows of the byte
// tokens stay 0, so that the model never writes half a character, which
// llama-server would hold back or refuse.
func (g *gguf) tensor(name string, shape ...int) {
	g.tensors = le.AppendUint32(appendString(g.tensors, name+".weight"), uint32(len(shape)))
	count := 1
	for _, n := range shape {
		g.tensors, count = le.AppendUint64(g.tensors, uint64(n)), count*n
	}
	g.tensors = le.AppendUint64(le.AppendUint32(g.tensors, 0), uint64(len(g.weights)))
	rng := rand.New(rand.NewPCG(g.tensorCount, 0))
	for i := range count {
		weight := float32(rng.NormFloat64())
		if name == "output" && i < (3+256)*shape[0] {
			weight = 0
		}
		g.weights = le.AppendUint32(g.weights, math.Float32bits(weight))
	}
	g.tensorCount++
}

func (g *gguf) bytes() []byte {
	const version, alignment = 3, 32
	file := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), version), g.tensorCount), g.fieldCount)
	file = append(append(file, g.fields...), g.tensors...)
	file = append(file, make([]byte, -len(file)&(alignment-1))...)
	return append(file, g.weights...)
}
