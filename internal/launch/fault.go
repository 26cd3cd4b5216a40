package launch

import (
	"io"
	"os"
	"regexp"
	"strings"

	"infersweep/internal/launch/step"
)

// Fault is the reason why a deployment did not start, or ended.
type Fault struct {
	Process string // empty where the node itself is at fault
	Node    string
	Reason  string
	Log     string // the path of the process's log
	Tail    string // the end of that log
	// Infrastructure says that the machine is to blame, not the recipe.
	Infrastructure bool
	OutOfMemory    bool
}

func (f *Fault) Error() string {
	if f.Process == "" {
		return "node " + f.Node + ": " + f.Reason
	}
	text := f.Process + " on " + f.Node + " " + f.Reason
	if f.Tail == "" {
		return text + "; its log " + f.Log + " is empty"
	}
	return text + "; " + f.Log + " ends:\n  " + strings.ReplaceAll(f.Tail, "\n", "\n  ")
}

// fault blames a process. One without a log holds a node.
func (s *Server) fault(w *watched, reason string) *Fault {
	if w.log == "" {
		return &Fault{Node: w.node, Reason: "lost; its watcher " + reason, Infrastructure: true}
	}
	f := &Fault{Process: w.name, Node: w.node, Reason: reason, Log: w.log, Tail: s.secrets().Redact(Tail(w.log))}
	if w.announces && !arrived(w.log) {
		f.Reason, f.Infrastructure = "could not start its container, and "+reason, true
	}
	f.diagnose()
	return f
}

// arrived reports whether a step began inside its container, after whatever the runtime had to say.
func arrived(log string) bool {
	file, err := os.Open(log)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return strings.Contains(string(head), step.Arrived)
}

// Tail returns the last lines of a log, or nothing if it cannot be read.
func Tail(path string) string {
	const maxBytes, maxLines = 8 << 10, 20
	text := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(lastBytes(path, maxBytes), "") // Dynamo logs in colour
	// Progress bars redraw themselves after a carriage return.
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}

func lastBytes(path string, most int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-most, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(file)
	return strings.ToValidUTF8(string(text), "")
}

// secrets are those of all the deployment's commands, for text that no step has written.
func (s *Server) secrets() step.Secrets {
	secrets := step.Spec{Env: pairs(s.opts.Env)}.Secrets()
	for _, c := range s.Commands {
		secrets = step.Spec{Argv: c.Argv, Env: pairs(c.Env), Hide: secrets}.Secrets()
	}
	return secrets
}
