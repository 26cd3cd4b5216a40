package tokenizer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"infersweep/internal/hub"
)

// BuiltinName is what Open takes for the built-in tokenizer.
const BuiltinName = "builtin"

// ErrNotFound says that Open found no tokenizer under a name, as opposed to
// one that it could not fetch or use.
var ErrNotFound = errors.New("no tokenizer found")

// Open loads a tokenizer. The name is BuiltinName, a vocabulary file, a model's
// folder, or a model on the Hugging Face hub.
func Open(ctx context.Context, name string) (*Local, error) {
	if name == BuiltinName {
		return Builtin(), nil
	}
	m := modelFiles{name: name, vocabularies: []string{"tokenizer.json", "tiktoken.model"}}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && hub.ValidName(name):
		return m.loadFromHub(ctx)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w: there is no file or folder %q", ErrNotFound, name)
	case err != nil:
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	dir := name
	if !info.IsDir() {
		dir, m.vocabularies = filepath.Dir(name), []string{filepath.Base(name)}
	}
	m.path = func(file string) (string, error) { return filepath.Join(dir, file), nil }
	return m.load()
}

// modelFiles is the files of one model, wherever they are kept.
type modelFiles struct {
	name         string
	vocabularies []string // the first that exists is used
	path         func(file string) (string, error)
}

// maxFile keeps weights, which a model's name may be the path of, out of memory.
const maxFile = 256 << 20

// read returns nil for a file that the model does not have.
func (m modelFiles) read(file string) (data []byte, path string, err error) {
	if path, err = m.path(file); err == nil {
		if info, err := os.Stat(path); err == nil && info.Size() > maxFile {
			return nil, "", fmt.Errorf("%s is over %d MiB, so it is no tokenizer's file", path, maxFile>>20)
		}
		data, err = os.ReadFile(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	return data, path, err
}

func (m modelFiles) loadFromHub(ctx context.Context) (*Local, error) {
	model := hub.FromEnvironment().Model(m.name)
	m.path = func(file string) (string, error) { return model.File(ctx, file) }
	l, err := m.load()
	if errors.Is(err, hub.ErrNoModel) {
		return nil, fmt.Errorf("%w: there is no file or folder %q, and %w", ErrNotFound, m.name, err)
	}
	if err == nil {
		// Not needed here, but transformers will not use the cache without it.
		_, _ = m.path("config.json")
	}
	return l, err
}

func (m modelFiles) load() (*Local, error) {
	var c config
	data, path, err := m.read("tokenizer_config.json")
	if err != nil {
		return nil, err
	}
	if data != nil {
		if c, err = parseConfig(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	l, err := m.vocabulary(c)
	if err != nil {
		return nil, err
	}
	l.format, err = m.chatFormat(c)
	return l, err
}

func (m modelFiles) vocabulary(c config) (*Local, error) {
	for _, file := range m.vocabularies {
		data, path, err := m.read(file)
		if err != nil {
			return nil, err
		}
		if data == nil {
			continue
		}
		l, err := parseVocabulary(file, data, c)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return l, nil
	}
	return nil, fmt.Errorf("%w: %s has neither tokenizer.json nor tiktoken.model", ErrNotFound, m.name)
}

func parseVocabulary(file string, data []byte, c config) (*Local, error) {
	switch {
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return nil, errors.New("it is a Git LFS pointer: run git lfs pull")
	case filepath.Ext(file) == ".json":
		return parseJSON(data, c.addedTokens())
	case !bytes.Contains(c.AutoMap, []byte(kimiClass)):
		return nil, fmt.Errorf("it is not a .json file, and a tiktoken file needs a tokenizer_config.json beside it that names %s, the one class whose split pattern is known", kimiClass)
	}
	return parseTiktoken(data, c.addedTokens())
}

// chatFormat prefers a template's own file to the configuration's.
func (m modelFiles) chatFormat(c config) (chatFormat, error) {
	source, _, err := m.read("chat_template.jinja")
	if source == nil {
		source = []byte(c.Template)
	}
	if len(source) == 0 {
		return func([]Message) (string, error) { return "", fmt.Errorf("%s has no chat template", m.name) }, err
	}
	return jinjaFormat(m.name, string(source), c.special), err
}
