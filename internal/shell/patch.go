package shell

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Patch is a place where a script alters the software installed in its image.
type Patch struct {
	Line int
	How  string // a phrase such as "runs git apply"
	Code string // the start of the command
}

// Patches returns those places, in the order of their lines.
func (s *Script) Patches() []Patch {
	var patches []Patch
	// Most scripts name no such place, and then no variable needs following.
	namesInstalled := isInstalled(s.source)
	for _, command := range s.Commands {
		how := appliesDiff(command)
		if how == "" {
			how = s.installsEngine(command)
		}
		if how == "" && namesInstalled {
			how = s.editsInstalled(command)
		}
		if how != "" {
			patches = append(patches, Patch{command.Line, how, excerpt(command.Args...)})
		}
	}
	for _, word := range s.Find("sitecustomize") {
		patches = append(patches, Patch{word.Line, "hooks into Python through sitecustomize", excerpt(word)})
	}
	slices.SortStableFunc(patches, func(a, b Patch) int { return a.Line - b.Line })
	return patches
}

func excerpt(words ...Word) string {
	var sources []string
	for _, word := range words {
		sources = append(sources, cmp.Or(word.source, word.Text))
	}
	line, _, _ := strings.Cut(strings.Join(sources, " "), "\n")
	return fmt.Sprintf("%.80s", line)
}

func appliesDiff(command Command) string {
	if args, ok := command.After("git"); ok {
		for len(args) > 2 && (args[0].Text == "-C" || args[0].Text == "-c") {
			args = args[2:]
		}
		if len(args) > 0 && args[0].Text == "apply" {
			return "runs git apply"
		}
	}
	if args, ok := command.After("patch"); ok && (command.Program() == "patch" || hasOption(args, "-p")) {
		return "runs patch"
	}
	return ""
}

func hasOption(args []Word, prefix string) bool {
	return slices.ContainsFunc(args, func(w Word) bool { return strings.HasPrefix(w.Text, prefix) })
}

const engines = `(vllm|sglang|sgl[-_]kernel|tensorrt[-_]llm|atom|aiter|flashinfer([-_](python|cubin))?)`

var (
	// engineBuild matches an engine's wheel or git address, but not vllm-router's.
	engineBuild = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/\s"'])(amd_)?` + engines + `(-[0-9$*]\S*|\*)\.whl|git\+\S*/` + engines + `(\.git)?([@#"'\s]|$)`)
	})
	// engineRelease matches a requirement that replaces the engine with a published wheel.
	engineRelease = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(vllm|sglang|tensorrt[-_]llm)(\[[\w,]*\])?([=<>~ @]|$)`)
	})
	engineCheckout = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(^|[/_{])` + engines + `([-_}][^/]*)?(/python)?/?$`)
	})
	modulePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w\.__file__|find_spec\(`) })
	fileWrite  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\.write_(text|bytes)\(|open\([^\n]*,\s*(mode=)?["'](w|a|r\+)b?["']`)
	})
)

func (s *Script) installsEngine(command Command) string {
	i := slices.IndexFunc(command.Args, func(w Word) bool { return w.Text == "install" || strings.HasSuffix(w.Text, "pip_install") })
	if i < 0 || !slices.ContainsFunc(command.Args[:i+1], func(w Word) bool { return strings.Contains(strings.ToLower(w.Text), "pip") }) {
		return ""
	}
	for _, arg := range command.Args[i+1:] {
		if s.Mentions(arg, engineBuild().MatchString) || engineRelease().MatchString(arg.Text) {
			return "installs another build of the engine"
		}
		if here := strings.TrimSuffix(arg.Text, "/"); (here == "." || here == "python") && s.isEngineCheckout(command.Dir) {
			return "installs the engine from a checkout"
		}
	}
	return ""
}

// isEngineCheckout goes by the name of the folder, or of the variable that holds it.
func (s *Script) isEngineCheckout(dir Word) bool {
	names, _ := s.Literals(dir)
	return slices.ContainsFunc(append(names, dir), func(w Word) bool {
		name := engineCheckout().FindString(w.Text)
		return name != "" && !strings.Contains(strings.ToLower(name), "router")
	})
}

// isInstalled reports whether text names, or asks Python for, a place where an
// image keeps its packages.
func isInstalled(text string) bool {
	for _, place := range []string{"site-packages", "dist-packages", "sgl-workspace", "getsitepackages"} {
		if strings.Contains(text, place) {
			return true
		}
	}
	return (strings.Contains(text, "__file__") || strings.Contains(text, "find_spec")) && modulePath().MatchString(text)
}

func (s *Script) editsInstalled(command Command) string {
	installed := func(w Word) bool { return s.Mentions(w, isInstalled) }
	if args, ok := command.After("sed"); ok && (hasOption(args, "-i") || hasOption(args, "-Ei") || hasOption(args, "--in-place")) {
		// With find -exec, the files stand before sed.
		files := slices.Concat(command.Args[:len(command.Args)-len(args)], sedFiles(args))
		if slices.ContainsFunc(files, installed) || len(args) > 0 && isRelative(args[len(args)-1]) && installed(command.Dir) {
			return "edits an installed package with sed -i"
		}
	}
	if slices.ContainsFunc(writtenFiles(command), installed) {
		return "writes into an installed package"
	}
	if strings.Contains(strings.ToLower(command.Program()), "python") {
		program := append([]Word{command.Input}, command.Args[1:]...)
		writes := slices.ContainsFunc(program, func(w Word) bool { return fileWrite().MatchString(w.Text) })
		if writes && slices.ContainsFunc(program, installed) {
			return "rewrites an installed package from Python"
		}
	}
	return ""
}

// sedFiles leaves out sed's options and its program, which may quote any path.
func sedFiles(args []Word) []Word {
	var files []Word
	hasProgram := false
	for i := 0; i < len(args); i++ {
		switch text := args[i].Text; {
		case text == "-e" || text == "-f":
			hasProgram = true
			i++
		case strings.HasPrefix(text, "-"):
		case !hasProgram:
			hasProgram = true
		default:
			files = append(files, args[i])
		}
	}
	return files
}

func isRelative(w Word) bool {
	return !strings.HasPrefix(w.Text, "/") && !strings.HasPrefix(w.Text, "$")
}

func writtenFiles(command Command) []Word {
	files, args := slices.Clone(command.Targets), command.Args
	if command.Program() == "sudo" {
		args = args[1:]
	}
	if len(args) < 2 {
		return files
	}
	switch args[0].Text {
	case "cp", "mv", "install", "rsync":
		files = append(files, args[len(args)-1])
	case "tee":
		files = append(files, args[1:]...)
	case "curl", "wget":
		for i, arg := range args[:len(args)-1] {
			if arg.Text == "--output" || strings.HasPrefix(arg.Text, "-") && strings.HasSuffix(strings.ToLower(arg.Text), "o") {
				files = append(files, args[i+1])
			}
		}
	}
	return files
}
