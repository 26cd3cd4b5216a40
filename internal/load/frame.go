package load

import (
	"bytes"
	"hash/maphash"
)

// frame stands for the JSON around the text of an ordinary token chunk. An
// engine repeats it from chunk to chunk, so an event in the same frame needs no
// parsing. Only a hash is kept: with thousands of streams, the bytes themselves
// would have left the processor's cache by the next chunk.
type frame struct {
	head, tail         int // lengths, each with its quote; zero before a frame is learnt
	headHash, tailHash uint64
}

var frameSeed = maphash.MakeSeed()

// learn takes the frame of an event that was parsed and held only text. It
// leaves the frame as it is unless the text's place is beyond doubt.
func (f *frame) learn(event, text []byte) {
	if len(text) == 0 || bytes.IndexByte(event, '\\') >= 0 {
		return
	}
	var room [64]byte
	quoted := append(append(append(room[:0], '"'), text...), '"')
	at := bytes.Index(event, quoted)
	if at < 0 || bytes.Contains(event[at+1:], quoted) {
		return
	}
	head, tail := event[:at+1], event[at+1+len(text):]
	*f = frame{len(head), len(tail), maphash.Bytes(frameSeed, head), maphash.Bytes(frameSeed, tail)}
}

// text returns the text of an event in this frame, if it needs no unescaping.
func (f *frame) text(event []byte) ([]byte, bool) {
	end := len(event) - f.tail
	if f.head == 0 || end <= f.head || maphash.Bytes(frameSeed, event[:f.head]) != f.headHash || maphash.Bytes(frameSeed, event[end:]) != f.tailHash {
		return nil, false
	}
	text := event[f.head:end]
	return text, bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\\') < 0
}
