// Package hub fetches a model's files from the Hugging Face hub, through the
// cache that Python's huggingface_hub reads and writes.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ErrNoModel says that a model is not to be had: it does not exist, access is
// refused, or it is not in the cache while offline.
var ErrNoModel = errors.New("the model is not available")

// Client is a hub and its cache.
type Client struct {
	Endpoint string
	Cache    string
	Offline  bool
	token    func() string // a function, so that printing a Client shows no secret
}

// FromEnvironment reads the variables that huggingface_hub reads.
func FromEnvironment() *Client {
	user, _ := os.UserHomeDir()
	path := func(variable string) string {
		value := os.ExpandEnv(os.Getenv(variable))
		if value == "~" || strings.HasPrefix(value, "~/") {
			return user + value[1:]
		}
		return value
	}
	home := cmp.Or(path("HF_HOME"), filepath.Join(cmp.Or(path("XDG_CACHE_HOME"), filepath.Join(user, ".cache")), "huggingface"))
	offline := strings.ToUpper(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
	return &Client{
		Endpoint: strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		Cache:    cmp.Or(path("HF_HUB_CACHE"), path("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")),
		Offline:  slices.Contains([]string{"1", "ON", "YES", "TRUE"}, offline),
		token: func() string {
			saved, _ := os.ReadFile(cmp.Or(path("HF_TOKEN_PATH"), filepath.Join(home, "token")))
			return strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved)))
		},
	}
}

// ValidName reports whether name could be a model on the hub.
func ValidName(name string) bool {
	return regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`).MatchString(name) &&
		!strings.Contains(name, "--") && !strings.Contains(name, "..")
}

// Model is one model's main branch. All its files come from the commit that
// the first was found at. It is not safe for concurrent use.
type Model struct {
	client  *Client
	name    string
	dir     string
	commit  string
	offline bool
}

// Model returns the model with a valid name.
func (c *Client) Model(name string) *Model {
	return &Model{client: c, name: name, dir: modelDir(c.Cache, name), offline: c.Offline}
}

// File returns the path of a file of the model, fetched if need be.
// If the model lacks it the error is fs.ErrNotExist. Where the hub fails or
// refuses from the start, a cached model is used as it is.
func (m *Model) File(ctx context.Context, file string) (string, error) {
	if m.commit == "" && m.offline && !m.useCache() {
		return "", fmt.Errorf("%w: %s is not in the cache %s, and the hub is not asked", ErrNoModel, m.name, m.client.Cache)
	}
	if !m.offline && !m.settled(file) {
		err := m.fetch(ctx, file)
		if err != nil && (m.commit != "" || ctx.Err() != nil || !m.useCache()) {
			return "", err
		}
	}
	if !exists(m.snapshot(file)) {
		return "", fmt.Errorf("%s of %s: %w", file, m.name, fs.ErrNotExist)
	}
	return m.snapshot(file), nil
}
