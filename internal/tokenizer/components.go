package tokenizer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"
	"golang.org/x/text/unicode/norm"
)

// byteLevelPattern is GPT-2's, which the ByteLevel pre-tokenizer implies.
const byteLevelPattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// component is a normalizer, pre-tokenizer or decoder of tokenizer.json.
type component struct {
	Type          string      `json:"type"`
	Normalizers   []component `json:"normalizers"`
	PreTokenizers []component `json:"pretokenizers"`
	Decoders      []component `json:"decoders"`

	Pattern          struct{ String, Regex string } `json:"pattern"`
	Content          string                         `json:"content"`
	Prepend          string                         `json:"prepend"`
	Behavior         string                         `json:"behavior"`
	Invert           bool                           `json:"invert"`
	IndividualDigits bool                           `json:"individual_digits"`
	AddPrefixSpace   *bool                          `json:"add_prefix_space"`
	UseRegex         *bool                          `json:"use_regex"`
	Replacement      string                         `json:"replacement"`
	PrependScheme    string                         `json:"prepend_scheme"`
	Split            *bool                          `json:"split"`
	Start            int                            `json:"start"`
	Stop             int                            `json:"stop"`
}

// steps returns the component with its sequences laid flat.
func (c *component) steps() (steps []component) {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []component{*c}
	}
	for _, list := range [][]component{c.Normalizers, c.PreTokenizers, c.Decoders} {
		for _, inner := range list {
			steps = append(steps, inner.steps()...)
		}
	}
	return steps
}

// on reads an option that is true unless set.
func on(option *bool) bool { return option == nil || *option }

// ErrUnsupported says that a tokenizer's files have a part that is not implemented here.
var ErrUnsupported = errors.New("is not supported")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

func (c component) normalizer() (stage, error) {
	forms := map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}
	if form, ok := forms[c.Type]; ok {
		return rewriting{unicodeForm{form}}, nil
	}
	switch c.Type {
	case "Prepend":
		return prefix{mark: c.Prepend, always: true}, nil
	case "Replace":
		if c.Pattern.String == "" {
			return nil, unsupported("the normalizer Replace with a regular expression")
		}
		return rewriting{replacement{c.Pattern.String, c.Content}}, nil
	}
	return nil, unsupported("the normalizer %q", c.Type)
}

// preTokenizer returns the stages of a pre-tokenizer: any that rewrite, then
// at most one split.
func (c component) preTokenizer() (stages []stage, err error) {
	pattern, how := "", isolated
	switch c.Type {
	case "Split":
		pattern = c.Pattern.Regex + regexp2.Escape(c.Pattern.String)
		if how, err = c.splitBehavior(); err != nil {
			return nil, err
		}
	case "Digits":
		if pattern = `\p{N}+`; c.IndividualDigits {
			pattern = `\p{N}`
		}
	case "ByteLevel":
		if on(c.AddPrefixSpace) {
			stages = append(stages, prefix{mark: " "})
		}
		if on(c.UseRegex) {
			pattern = byteLevelPattern
		}
	case "Metaspace":
		stages = append(stages, rewriting{replacement{" ", c.Replacement}})
		if c.PrependScheme != "never" && on(c.AddPrefixSpace) {
			stages = append(stages, prefix{mark: c.Replacement, firstOnly: c.PrependScheme == "first"})
		}
		if on(c.Split) {
			pattern, how = regexp2.Escape(c.Replacement), joinsNext
		}
	default:
		return nil, unsupported("the pre-tokenizer %q", c.Type)
	}
	if pattern == "" {
		return stages, nil
	}
	s, err := newSplit(pattern, how)
	return append(stages, s), err
}

func (c component) splitBehavior() (behavior, error) {
	switch {
	case c.Behavior == "Isolated":
		return isolated, nil
	case c.Behavior == "Removed" && c.Invert:
		return keptAlone, nil
	case c.Invert:
		return 0, unsupported("the inverted split behavior %q", c.Behavior)
	case c.Behavior == "Removed":
		return removed, nil
	case c.Behavior == "MergedWithPrevious":
		return joinsPrevious, nil
	case c.Behavior == "MergedWithNext":
		return joinsNext, nil
	}
	return 0, unsupported("the split behavior %q", c.Behavior)
}

// newDecoder applies a decoder's steps to every token once, in place.
func newDecoder(steps []component, tokens []string) (decoder, error) {
	d := decoder{texts: tokens}
	if len(steps) == 0 {
		return d, errors.New("it has no decoder")
	}
	joined := false // later steps see runs of tokens, so cannot be applied to each
	for i, c := range steps {
		switch {
		case c.Type == "ByteLevel" && !joined:
			for id, token := range tokens {
				tokens[id], _ = fromAlphabet(token)
			}
			joined = true
		case c.Type == "Replace" && !joined && c.Pattern.String != "":
			for id, token := range tokens {
				tokens[id] = strings.ReplaceAll(token, c.Pattern.String, c.Content)
			}
		case c.Type == "ByteFallback" && !joined:
			d.fallback, joined = map[int32]bool{}, true
			for id, token := range tokens {
				if b, ok := fallbackByte(token); ok {
					tokens[id], d.fallback[int32(id)] = string([]byte{b}), true
				}
			}
		case c.Type == "Fuse":
			joined = true
		case c.Type == "Strip" && i > 0 && steps[i-1].Type == "Fuse" && c.Content == " " && c.Start == 1 && c.Stop == 0:
			d.stripSpace = true
		default:
			return d, unsupported("the decoder %q, as step %d and with these options,", c.Type, i+1)
		}
	}
	return d, nil
}

// fallbackByte reads a token such as <0x0A>.
func fallbackByte(token string) (byte, bool) {
	if len(token) != 6 || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}
