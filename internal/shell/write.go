package shell

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	modulePath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w\.__(file|path)__|find_spec\(`) })
	fileWrite  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\.write_(text|bytes)\(|shutil\.(copy|move)|open\([^\n]*,\s*(mode=)?["'](w|a|r\+)b?["']`)
	})
)

// isInstalled reports whether text names, or asks Python for, a place where an
// image keeps its packages.
func isInstalled(text string) bool {
	holds := func(part string) bool { return strings.Contains(text, part) }
	return slices.ContainsFunc([]string{"site-packages", "dist-packages", "sgl-workspace", "getsitepackages", "purelib"}, holds) ||
		slices.ContainsFunc([]string{"__file__", "__path__", "find_spec"}, holds) && modulePath().MatchString(text)
}

func (s *Script) editsInstalled(command Command) string {
	installed := func(w Word) bool { return s.Mentions(w, isInstalled) }
	inside := func(w Word) bool { return isRelative(w) && installed(command.Dir) }
	for _, editor := range []string{"sed", "perl"} {
		if args, ok := command.After(editor); ok && hasOption(args, 'i', "--in-place") {
			// With find -exec or xargs, the files stand before the editor.
			before, files := slices.Concat(command.Feed, command.Args[:len(command.Args)-len(args)]), editedFiles(args)
			if slices.ContainsFunc(slices.Concat(before, files), installed) || slices.ContainsFunc(files, inside) {
				return "edits an installed package with " + editor + " -i"
			}
		}
	}
	// A log that a server writes from within such a folder is no patch.
	if slices.ContainsFunc(writtenFiles(command), func(w Word) bool { return installed(w) || path.Ext(w.Text) == ".py" && inside(w) }) {
		return "writes into an installed package"
	}
	program := pythonProgram(command)
	if slices.ContainsFunc(program, func(w Word) bool { return fileWrite().MatchString(w.Text) }) && slices.ContainsFunc(program, installed) {
		return "rewrites an installed package from Python"
	}
	return ""
}

// pythonProgram returns the here-document and the arguments of a Python interpreter.
func pythonProgram(command Command) []Word {
	if !strings.Contains(strings.ToLower(command.Program()), "python") {
		return nil
	}
	return append([]Word{command.Input}, command.Args[1:]...)
}

// editedFiles leaves out an editor's program, which may quote any path.
func editedFiles(args []Word) []Word {
	files := operands(args, "-e", "-f", "--expression")
	programGiven := slices.ContainsFunc(args, func(w Word) bool {
		return w.Text == "-e" || w.Text == "-f" || strings.HasPrefix(w.Text, "--expression")
	})
	if programGiven || files == nil {
		return files
	}
	return files[1:]
}

// operands leaves out the options, and the values of those that are named.
func operands(args []Word, withValue ...string) (words []Word) {
	for i := 0; i < len(args); i++ {
		if slices.Contains(withValue, args[i].Text) {
			i++
		} else if !strings.HasPrefix(args[i].Text, "-") {
			words = append(words, args[i])
		}
	}
	return words
}

func isRelative(w Word) bool {
	return !strings.HasPrefix(w.Text, "/") && !strings.HasPrefix(w.Text, "$")
}

func writtenFiles(command Command) []Word {
	if command.Program() == "sudo" {
		command.Args = command.Args[1:]
	}
	if len(command.Args) < 2 {
		return command.Targets
	}
	var files []Word
	switch args := command.Args[1:]; command.Program() {
	case "cp", "mv", "install", "ln":
		if files = optionValues(args, "t", "--target-directory"); files == nil {
			files = lastOperand(args)
		}
	case "rsync":
		files = lastOperand(args)
	case "tee":
		files = args
	case "curl":
		files = optionValues(args, "o", "--output")
	case "wget":
		files = optionValues(args, "OP", "--output-document")
	case "unzip":
		files = optionValues(args, "d", "-d")
	case "tar":
		if mode := args[0].Text; mode == "--extract" || !strings.HasPrefix(mode, "--") && strings.Contains(mode, "x") {
			files = optionValues(args, "C", "--directory")
		}
	}
	return slices.Concat(command.Targets, files)
}

func lastOperand(args []Word) []Word {
	words := operands(args)
	return words[max(len(words)-1, 0):]
}

// optionValues returns what follows an option, given by one of its letters or by its long name.
func optionValues(args []Word, letters, long string) (values []Word) {
	for i, arg := range args {
		short := len(arg.Text) > 1 && arg.Text[0] == '-' && arg.Text[1] != '-' && strings.Contains(letters, arg.Text[len(arg.Text)-1:])
		if strings.HasPrefix(arg.Text, long+"=") {
			values = append(values, arg)
		} else if (short || arg.Text == long) && i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}
