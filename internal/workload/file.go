package workload

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"infersweep/internal/tokenizer"
)

// maxLine is several times the text of the longest context that a model has.
const maxLine = 64 << 20

// FileSpec describes a load of the user's own prompts.
type FileSpec struct {
	// Path names a JSON Lines file, gzipped if it ends in .gz. Each line is an
	// object with a "prompt" and, if it likes, "output_tokens".
	Path      string
	Prompts   int // how many to take, from the top; 0, or more than there are, means all
	OutputLen int // for lines that give none
	Seed      uint32
	Chat      bool // wrap each prompt in the tokenizer's chat template
}

type file struct {
	schedule
	requests []Request
}

// File reads prompts, in their order. None is sent twice, since a server would
// answer the second from its cache.
func File(ctx context.Context, tok tokenizer.Tokenizer, spec FileSpec) (Source, error) {
	if err := errors.Join(
		within("the number of prompts", spec.Prompts, 0, MaxPrompts),
		within("the output length", spec.OutputLen, 1, MaxTokens),
	); err != nil {
		return nil, err
	}
	requests, err := readPrompts(spec)
	if err != nil {
		return nil, err
	}
	if 0 < spec.Prompts && spec.Prompts < len(requests) {
		requests = slices.Clone(requests[:spec.Prompts])
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range requests {
		group.Go(func() error {
			if err := cmp.Or(ctx.Err(), measure(ctx, tok, &requests[i], spec.Chat)); err != nil {
				return fmt.Errorf("%s: prompt %d: %w", spec.Path, i+1, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &file{schedule{newGenerator(spec.Seed)}, requests}, nil
}

func (f *file) Len() int { return len(f.requests) }

func (f *file) Cap() int { return len(f.requests) }

func (f *file) Request(i int) Request { return f.requests[i] }

func measure(ctx context.Context, tok tokenizer.Tokenizer, r *Request, chat bool) (err error) {
	if chat {
		if r.Prompt[0], err = tok.Chat(ctx, []tokenizer.Message{{Role: "user", Content: r.Prompt[0]}}); err != nil {
			return err
		}
	}
	r.InputLen, err = tok.Count(ctx, r.Prompt[0])
	return err
}

func readPrompts(spec FileSpec) ([]Request, error) {
	f, err := os.Open(spec.Path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var content io.Reader = f
	if strings.HasSuffix(spec.Path, ".gz") {
		if content, err = gzip.NewReader(f); err != nil {
			return nil, fmt.Errorf("%s: %w", spec.Path, err)
		}
	}
	requests, line, err := parsePrompts(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), spec.OutputLen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s:%d: %w", spec.Path, line, err)
	case len(requests) == 0:
		return nil, fmt.Errorf("%s: it holds no prompts", spec.Path)
	}
	return requests, nil
}

// parsePrompts also returns the number of the line at which it stopped.
func parsePrompts(content io.Reader, outputLen int) (requests []Request, number int, err error) {
	lines := bufio.NewReaderSize(content, maxLine) // a Scanner is quadratic in a line's length
	for last := false; !last; {
		text, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			err = fmt.Errorf("the line is longer than %d MiB", maxLine>>20)
		}
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return nil, number + 1, err
		}
		for line := range bytes.SplitSeq(bytes.TrimRight(text, "\r\n"), []byte("\r")) {
			number++
			if line = bytes.TrimSpace(line); len(line) == 0 {
				continue
			}
			r, err := parsePrompt(line, outputLen)
			if err != nil {
				return nil, number, err
			}
			requests = append(requests, r)
		}
	}
	return requests, number, nil
}

func parsePrompt(line []byte, outputLen int) (Request, error) {
	const shape = `each line must be one JSON object, such as {"prompt": "Hello", "output_tokens": 64}`
	var fields struct {
		Prompt       json.RawMessage `json:"prompt"`
		OutputTokens json.RawMessage `json:"output_tokens"`
		// Passing over these would silently measure another length.
		MaxTokens    json.RawMessage `json:"max_tokens"`
		OutputLen    json.RawMessage `json:"output_len"`
		OutputLength json.RawMessage `json:"output_length"`
		ExpectedLen  json.RawMessage `json:"expected_output_len"`
	}
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return Request{}, errors.New("the text is not UTF-8: save the file in that encoding")
	}
	if line[0] != '{' {
		return Request{}, errors.New(shape)
	}
	if err := json.Unmarshal(line, &fields); err != nil {
		return Request{}, fmt.Errorf("%w; %s", err, shape)
	}
	var prompt string
	if json.Unmarshal(fields.Prompt, &prompt) != nil || prompt == "" {
		return Request{}, fmt.Errorf(`"prompt" is missing, empty or not a string; %s`, shape)
	}
	if fields.OutputTokens == nil && len(fields.MaxTokens)+len(fields.OutputLen)+len(fields.OutputLength)+len(fields.ExpectedLen) > 0 {
		return Request{}, errors.New(`the answer's length must be called "output_tokens"`)
	}
	// Data frames write a column of whole numbers with gaps as 64.0 and null.
	tokens := float64(outputLen)
	if fields.OutputTokens != nil && json.Unmarshal(fields.OutputTokens, &tokens) != nil ||
		tokens < 1 || tokens > MaxTokens || tokens != float64(int(tokens)) {
		return Request{}, fmt.Errorf(`"output_tokens" is %.40s; it must be a whole number from 1 to %d`, fields.OutputTokens, MaxTokens)
	}
	return Request{Prompt: []string{prompt}, OutputLen: int(tokens)}, nil
}
