package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// fakeHub has one model. It redirects as the real hub does: within itself for
// a small file, and to another host for a large one.
type fakeHub struct {
	sync.Mutex
	commit string
	status int               // if set, every answer's
	tokens map[string]string // the Authorization header sent to each path
	cache  string
}

func newFakeHub(t *testing.T) *fakeHub {
	h := &fakeHub{commit: "aaa", tokens: map[string]string{}, cache: t.TempDir()}
	var storage *httptest.Server
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.Lock()
		defer h.Unlock()
		h.tokens[r.URL.Path] = r.Header.Get("Authorization")
		if h.status != 0 {
			w.WriteHeader(h.status)
			return
		}
		h.serve(w, r, storage.URL)
	})
	storage = httptest.NewServer(handler)
	front := httptest.NewServer(handler)
	t.Cleanup(storage.Close)
	t.Cleanup(front.Close)
	for name, value := range map[string]string{"HF_ENDPOINT": front.URL + "/", "HF_HUB_CACHE": h.cache, "HF_HOME": t.TempDir(),
		"HF_TOKEN": "hf_secret\n", "HF_HUB_OFFLINE": "0"} {
		t.Setenv(name, value)
	}
	return h
}

func (h *fakeHub) serve(w http.ResponseWriter, r *http.Request, storage string) {
	if strings.HasPrefix(r.URL.Path, "/content/") {
		w.Header().Set("ETag", `W/"plain-`+h.commit+`"`)
		fmt.Fprint(w, path.Base(r.URL.Path), " at ", h.commit)
		return
	}
	w.Header().Set("X-Repo-Commit", h.commit)
	switch path.Base(r.URL.Path) {
	case "small":
		http.Redirect(w, r, "/content/small", http.StatusTemporaryRedirect)
	case "large":
		w.Header().Set("X-Linked-Etag", `"linked"`)
		http.Redirect(w, r, storage+"/content/large", http.StatusFound)
	case "cut":
		w.Header().Set("ETag", `"cut"`)
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "only this")
	case "odd":
		w.Header().Set("ETag", `"../odd"`)
	default:
		w.Header().Set("X-Error-Code", "EntryNotFound")
		w.WriteHeader(http.StatusNotFound)
	}
}

func (h *fakeHub) change(commit string, status int) {
	h.Lock()
	defer h.Unlock()
	h.commit, h.status = commit, status
	clear(h.tokens)
}

func (h *fakeHub) path(name string) string {
	return filepath.Join(h.cache, "models--acme--model", name)
}

func model() *Model { return FromEnvironment().Model("acme/model") }

func expect(t *testing.T, m *Model, file, want string) {
	t.Helper()
	path, err := m.File(t.Context(), file)
	if got, _ := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", file, got, err, want)
	}
}

func TestCacheHasPythonsLayout(t *testing.T) {
	h, m := newFakeHub(t), model()
	expect(t, m, "small", "small at aaa")
	expect(t, m, "large", "large at aaa")
	if _, err := m.File(t.Context(), "absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file gives %v", err)
	}
	for name, want := range map[string]string{"refs/main": "aaa", "blobs/plain-aaa": "small at aaa", ".no_exist/aaa/absent": ""} {
		if got, err := os.ReadFile(h.path(name)); err != nil || string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
	if target, err := os.Readlink(h.path("snapshots/aaa/large")); target != "../../blobs/linked" {
		t.Errorf("the snapshot links to %q (%v)", target, err)
	}
}

func TestTokenStaysWithTheHub(t *testing.T) {
	h, m := newFakeHub(t), model()
	expect(t, m, "small", "small at aaa")
	expect(t, m, "large", "large at aaa")
	for path, want := range map[string]string{
		"/acme/model/resolve/main/small": "Bearer hf_secret", "/content/small": "Bearer hf_secret",
		"/acme/model/resolve/aaa/large": "Bearer hf_secret", "/content/large": "",
	} {
		if got, asked := h.tokens[path]; !asked || got != want {
			t.Errorf("%s got %q, want %q", path, got, want)
		}
	}
	if printed := fmt.Sprintf("%#v", FromEnvironment()); strings.Contains(printed, "hf_secret") {
		t.Error("a printed client shows its token")
	}
}

func TestCacheFollowsTheHubAndOutlivesIt(t *testing.T) {
	h := newFakeHub(t)
	expect(t, model(), "small", "small at aaa")
	h.change("bbb", 0)
	expect(t, model(), "small", "small at bbb")
	// The ref has stayed with the commit that may have weights.
	h.change("ccc", http.StatusBadGateway)
	expect(t, model(), "small", "small at aaa")

	h.change("ccc", 0)
	t.Setenv("HF_HUB_OFFLINE", "yes")
	expect(t, model(), "small", "small at aaa")
	if _, err := FromEnvironment().Model("acme/other").File(t.Context(), "small"); !errors.Is(err, ErrNoModel) {
		t.Errorf("an uncached model gives %v", err)
	}
	if len(h.tokens) > 0 {
		t.Errorf("offline, it asked for %v", h.tokens)
	}
}

func TestFailuresLeaveNothingBehind(t *testing.T) {
	h := newFakeHub(t)
	for _, c := range []struct {
		file, want string
		status     int
	}{
		{"cut", "unexpected EOF", 0},
		{"odd", "no usable", 0},
		{"small", "needs HF_TOKEN", http.StatusUnauthorized},
		{"small", "503", http.StatusServiceUnavailable},
	} {
		h.change("aaa", c.status)
		_, err := model().File(t.Context(), c.file)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNoModel) != (c.status == http.StatusUnauthorized) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if left, _ := filepath.Glob(h.path("*/*")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestValidName(t *testing.T) {
	for name, want := range map[string]bool{"gpt2": true, "acme/Model-3.5_b": true, "": false, "/models/x": false,
		"./x": false, "a/b/c": false, "a/../b": false, "a--b": false, "a/b?x": false} {
		if ValidName(name) != want {
			t.Errorf("ValidName(%q) = %t", name, !want)
		}
	}
}
