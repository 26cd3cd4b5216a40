package tokenizer

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// decoder turns ids into text.
type decoder struct {
	texts []string // the bytes of each id; not always whole characters
	// fallback marks the ids that spell, a byte each, the characters which have
	// no token. It is nil where tokens are made of bytes in the first place.
	fallback   map[int32]bool
	stripSpace bool // the space that encoding put first is taken off again
}

// Decode returns the text of ids, leaving out any that the vocabulary lacks.
// Bytes that make no character become U+FFFD, as in Python.
func (d *decoder) Decode(ids []int) string {
	known := make([]int32, 0, len(ids))
	for _, id := range ids {
		if 0 <= id && id < len(d.texts) {
			known = append(known, int32(id))
		}
	}
	text := string(d.appendText(nil, known))
	if d.stripSpace {
		return strings.TrimPrefix(text, " ")
	}
	return text
}

// standsAlone reports whether what comes before id decodes the same without it.
func (d *decoder) standsAlone(id int32) bool {
	text := d.texts[id]
	return text != "" && utf8.RuneStart(text[0]) && !d.fallback[id]
}

func (d *decoder) appendText(text []byte, ids []int32) []byte {
	for len(ids) > 0 {
		start, n := len(text), 0
		for ; n < len(ids) && d.fallback[ids[n]] == d.fallback[ids[0]]; n++ {
			text = append(text, d.texts[ids[n]]...)
		}
		if run := text[start:]; !utf8.Valid(run) {
			text = append(text[:start], d.mend(run)...)
		}
		ids = ids[n:]
	}
	return text
}

// mend returns what stands for a run of bytes that is not valid UTF-8.
func (d *decoder) mend(run []byte) []byte {
	if d.fallback != nil {
		return bytes.Repeat([]byte(string(utf8.RuneError)), len(run))
	}
	mended, _ := unicode.UTF8.NewDecoder().Bytes(run) // it replaces, and never fails
	return mended
}

// byteAlphabet maps the characters in which byte-level vocabularies are written
// to the bytes they stand for: the visible ones of Latin-1 to themselves, and
// those from U+0100 on to the rest, in order. The others map to -1.
var byteAlphabet = func() (table [256 + 68]int16) {
	next := 256
	for b := range int16(256) {
		table[b] = b
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			table[b], table[next] = -1, b
			next++
		}
	}
	return table
}()

// fromAlphabet returns the bytes of a byte-level token, or the token itself if
// it is not written in their alphabet.
func fromAlphabet(token string) (string, bool) {
	raw := make([]byte, 0, 64)
	for _, r := range token {
		if int(r) >= len(byteAlphabet) || byteAlphabet[r] < 0 {
			return token, false
		}
		raw = append(raw, byte(byteAlphabet[r]))
	}
	return string(raw), true
}
