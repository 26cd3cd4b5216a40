package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const engines = `(vllm|sglang|(sgl|sglang)[-_]kernel|tensorrt[-_]llm|atom|aiter|flashinfer([-_](python|cubin))?)`

var (
	// engineBuild matches an engine's wheel or git address, but not vllm-router's.
	// A variable that the script never sets is judged by its name.
	engineBuild = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/\s"'])(amd_)?` + engines + `(-[0-9$*]\S*|\*)\.whl|git\+\S*/` + engines +
			`(-fork)?(\.git)?([@#"'\s]|$)|^\$\{` + engines + `_(wheel|whl)(_url|_path)?\}$`)
	})
	// engineRelease matches a requirement that replaces the engine with a published wheel.
	engineRelease = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(vllm|sglang|tensorrt[-_]llm)(\[[\w,]*\])?([=<>~ @]|$)`)
	})
	engineCheckout = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/_{])` + engines + `([-_}][^/]*)?(/python)?/?$`)
	})
	// engineFolder matches a path that pip would build an engine from.
	engineFolder = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^[^:]*/` + engines + `(/python)?/?(\[[\w,]*\])?$`)
	})
)

func (s *Script) installsEngine(command Command) string {
	for _, arg := range s.pipRequirements(command) {
		if s.Mentions(arg, engineBuild().MatchString) || engineRelease().MatchString(arg.Text) {
			return "installs another build of the engine"
		}
		here, _, _ := strings.Cut(strings.TrimSuffix(arg.Text, "/"), "[")
		if (here == "." || here == "python") && s.isEngineCheckout(command.Dir) || s.Mentions(arg, engineFolder().MatchString) {
			return "installs the engine from a checkout"
		}
	}
	return ""
}

// pipRequirements returns what a command asks pip to install. Variables may hold "pip install".
func (s *Script) pipRequirements(command Command) []Word {
	isPip := func(text string) bool { return strings.Contains(strings.ToLower(text), "pip") }
	i := slices.IndexFunc(command.Args, func(w Word) bool { return w.Text == "install" || strings.HasSuffix(w.Text, "pip_install") })
	if i < 0 && strings.HasPrefix(command.Program(), "$") &&
		s.Mentions(command.Args[0], func(text string) bool { return isPip(text) && strings.Contains(text, "install") }) {
		i = 0
	}
	if !slices.ContainsFunc(command.Args[:i+1], func(w Word) bool { return s.Mentions(w, isPip) }) {
		return nil
	}
	return operands(command.Args[i+1:], "--target", "-t", "--prefix", "--cache-dir", "--find-links", "-f", "--python")
}

// isEngineCheckout goes by the name of the folder, or of the variable that holds it.
func (s *Script) isEngineCheckout(dir Word) bool {
	names, _ := s.Literals(dir)
	return slices.ContainsFunc(append(names, dir), func(w Word) bool {
		name := engineCheckout().FindString(w.Text)
		return name != "" && !strings.Contains(strings.ToLower(name), "router")
	})
}
