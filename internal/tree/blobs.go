package tree

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"sync"
)

// blobReader asks one "git cat-file --batch" for contents, and starts it on demand.
type blobReader struct {
	command func() *exec.Cmd

	mu       sync.Mutex
	process  *exec.Cmd
	requests io.Writer
	replies  *bufio.Reader
	stderr   bytes.Buffer
}

// read returns a blob and its size. The size also comes with ErrTooLarge.
func (b *blobReader) read(id string) ([]byte, int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	data, size, err := b.exchange(id)
	if err != nil {
		b.stop() // the rest of the reply is unread, and may be huge
		if size == 0 && b.stderr.Len() > 0 {
			err = gitError(b.stderr.Bytes())
		}
	}
	return data, size, err
}

func (b *blobReader) exchange(id string) ([]byte, int64, error) {
	if b.process == nil {
		if err := b.start(); err != nil {
			return nil, 0, err
		}
	}
	if _, err := io.WriteString(b.requests, id+"\n"); err != nil {
		return nil, 0, err
	}
	header, err := b.replies.ReadString('\n')
	if err != nil {
		return nil, 0, fmt.Errorf("git cat-file: %w", err)
	}
	var size int64
	if _, err := fmt.Sscanf(header, id+" blob %d\n", &size); err != nil {
		return nil, 0, gitError([]byte(header))
	}
	if size > MaxFileSize {
		return nil, size, ErrTooLarge
	}
	data := make([]byte, size+1) // a newline ends the reply
	if _, err := io.ReadFull(b.replies, data); err != nil {
		return nil, 0, fmt.Errorf("git cat-file: %w", err)
	}
	return data[:size], size, nil
}

func (b *blobReader) start() error {
	process := b.command()
	b.stderr.Reset()
	process.Stderr = &b.stderr
	requests, err := process.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	b.process, b.requests, b.replies = process, requests, bufio.NewReaderSize(replies, 64<<10)
	return nil
}

// stop ends the process, which holds nothing that could be lost.
func (b *blobReader) stop() {
	if b.process != nil {
		_ = b.process.Process.Kill()
		_ = b.process.Wait()
		b.process = nil
	}
}
