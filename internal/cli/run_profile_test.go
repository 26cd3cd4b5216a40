package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"infersweep/internal/result"
	"infersweep/internal/testenv"
)

// serveProfiler plays the profiler of an engine that has written its address, its
// folder for traces and its simulator's URL into a file. The trace counts the requests.
func serveProfiler(t *testing.T, file string) {
	var words []string
	for ; len(words) < 3; time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(file)
		if words = strings.Fields(string(text)); t.Context().Err() != nil {
			return
		}
	}
	target, _ := url.Parse(words[2])
	var requests atomic.Int32
	engine, mux := httputil.NewSingleHostReverseProxy(target), http.NewServeMux()
	mux.Handle("/", engine)
	mux.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		engine.ServeHTTP(w, r)
	})
	mux.HandleFunc("POST /start_profile", func(http.ResponseWriter, *http.Request) { requests.Store(0) })
	mux.HandleFunc("POST /stop_profile", func(http.ResponseWriter, *http.Request) {
		testenv.WriteFiles(t, words[1], map[string]string{"rank0.trace": fmt.Sprint(requests.Load(), " requests")})
	})
	listener, err := net.Listen("tcp", words[0])
	if err != nil {
		t.Error(err)
		return
	}
	go func() { _ = http.Serve(listener, mux) }()
	<-t.Context().Done()
	listener.Close()
}

func TestAProfileTracesOneWaveAndReachesNoCurve(t *testing.T) {
	p := newRunProject(t, "example/tern", shellRecipe(`echo "$1 $SGLANG_TORCH_PROFILER_DIR" > engine; exec SELF sim --addr 127.0.0.1:0 --model example/tern >> engine`), "2, 3")
	go serveProfiler(t, filepath.Join(p.root, "engine"))
	summary := p.run(exitDone, []string{"--profile", "--conc", "3"}, "the traces are in")
	if trace, r := p.text("rank0.trace"), p.results()[0]; trace != "3 requests" || r.Status != result.Profiled || summary.Points.Measured != 1 {
		t.Errorf("trace %q, status %s, summary %+v", trace, r.Status, summary)
	}
	if out := invoke(t, p.args("frontier", "--format", "json")...); strings.Contains(out.stdout, "conc") {
		t.Errorf("the point is on a curve: %s", out.stdout)
	}
}
