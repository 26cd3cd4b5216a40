package shell

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting bounds how deep scripts inside scripts, as in bash -c, are read.
const maxNesting = 3

// walker adds one source text's commands and variables to a Script.
type walker struct {
	*Script
	text      string
	firstLine int
	nesting   int
	dir       Word
	captured  map[*syntax.Stmt]bool // statements whose output goes to a pipe or a variable
}

func (s *Script) add(source string, firstLine, nesting int) error {
	file, text, err := parse(source)
	if err != nil {
		return err
	}
	w := &walker{Script: s, text: text, firstLine: firstLine, nesting: nesting, captured: map[*syntax.Stmt]bool{}}
	syntax.Walk(file, w.visit)
	return nil
}

func (w *walker) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Stmt:
		return w.statement(node)
	case *syntax.Subshell:
		return w.subshell(node.Stmts)
	case *syntax.CmdSubst:
		w.capture(node)
		return w.subshell(node.Stmts)
	case *syntax.FuncDecl: // its caller may capture the output
		w.capture(node)
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			w.capture(node.X)
		}
	case *syntax.Assign:
		w.assign(node)
	case *syntax.WordIter:
		w.values[node.Name.Value] = append(w.values[node.Name.Value], w.words(node.Items)...)
	case *syntax.ParamExp:
		w.expansion(node)
	case *syntax.ArithmExp, *syntax.ArithmCmd:
		syntax.Walk(node, func(operand syntax.Node) bool {
			if name, ok := operand.(*syntax.Lit); ok {
				w.reads[name.Value] = true
			}
			return true
		})
	}
	return true
}

// subshell walks statements whose cd does not outlast them, and reports false as they are done.
func (w *walker) subshell(stmts []*syntax.Stmt) bool {
	outer := w.dir
	for _, stmt := range stmts {
		syntax.Walk(stmt, w.visit)
	}
	w.dir = outer
	return false
}

func (w *walker) capture(node syntax.Node) {
	syntax.Walk(node, func(inner syntax.Node) bool {
		stmt, ok := inner.(*syntax.Stmt)
		if !ok {
			return true
		}
		seen := w.captured[stmt]
		w.captured[stmt] = true
		return !seen
	})
}

// statement records a command, and reports false if it is only a message.
func (w *walker) statement(stmt *syntax.Stmt) bool {
	command := Command{Line: w.line(stmt), Dir: w.dir}
	for _, redirect := range stmt.Redirs {
		switch {
		case redirect.Hdoc != nil:
			command.Input = w.word(redirect.Hdoc)
		case redirect.Op == syntax.WordHdoc:
			command.Input = w.word(redirect.Word)
		case slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll, syntax.RdrClob}, redirect.Op):
			command.Targets = append(command.Targets, w.word(redirect.Word))
		}
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		command.Args = w.words(call.Args)
	} else if len(command.Targets) > 0 {
		w.capture(stmt)
	}
	phrase := command.Args
	switch program := command.Program(); {
	case program == "" && len(stmt.Redirs) == 0:
		return true
	case program == "printf" && len(phrase) > 3 && phrase[1].Text == "-v":
		phrase = fillFormat(phrase[3:])
	case (program == "echo" || program == "printf") && len(command.Targets) == 0 && !w.captured[stmt]:
		return strings.Contains(w.sourceOf(stmt), "$(") // a command inside a message still runs
	case program == "printf" && len(phrase) > 1:
		phrase = fillFormat(phrase[1:])
	case (program == "cd" || program == "pushd") && len(phrase) > 1:
		w.dir = phrase[len(phrase)-1]
	case program == "popd":
		w.dir = Word{}
	case program == "xargs" && len(w.Commands) > 0:
		command.Feed = w.Commands[len(w.Commands)-1].Args
	}
	w.Commands = append(w.Commands, command)
	w.phrases = append(w.phrases, phrase, command.Targets)
	if command.Input.Text != "" {
		w.phrases = append(w.phrases, []Word{command.Input})
	}
	w.innerScript(command)
	return true
}

// innerScript reads the script that a command hands to eval or to another bash. One that
// does not parse stays a plain word, as its variables may complete it.
func (w *walker) innerScript(command Command) {
	if inner := innerSource(command); inner.Text != "" && w.nesting < maxNesting {
		_ = w.add(inner.Text, inner.Line, w.nesting+1)
	}
}

func innerSource(command Command) Word {
	if command.Program() == "eval" && len(command.Args) == 2 {
		return command.Args[1]
	}
	args, ok := command.After("bash")
	if !ok {
		args, ok = command.After("sh")
	}
	if !ok {
		return Word{}
	}
	for i := 0; i+1 < len(args) && (strings.HasPrefix(args[i].Text, "-") || args[i].Text == "pipefail"); i++ {
		if !strings.HasPrefix(args[i].Text, "--") && strings.HasSuffix(args[i].Text, "c") {
			return args[i+1]
		}
	}
	return command.Input
}

func (w *walker) assign(assign *syntax.Assign) {
	var values []Word
	switch {
	case assign.Array != nil:
		for _, element := range assign.Array.Elems {
			if element.Value != nil {
				values = append(values, w.word(element.Value))
			}
		}
		w.phrases = append(w.phrases, values)
	case assign.Value != nil:
		value := w.word(assign.Value)
		values = append(values, value)
		if assign.Name != nil {
			value.Text = assign.Name.Value + "=" + value.Text
		}
		w.phrases = append(w.phrases, []Word{value})
	}
	if assign.Name != nil {
		w.values[assign.Name.Value] = append(w.values[assign.Name.Value], values...)
	}
}

// expansion notes that a variable is read, and counts its default among its values.
func (w *walker) expansion(param *syntax.ParamExp) {
	if param.Param == nil {
		return
	}
	name := param.Param.Value
	w.reads[name] = true
	if param.Exp == nil || param.Exp.Word == nil {
		return
	}
	value, op := w.word(param.Exp.Word), param.Exp.Op
	if givesDefault(op) {
		w.values[name] = append(w.values[name], value)
	}
	if op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
		value.Text = name + "=" + value.Text
	}
	if givesDefault(op) || op == syntax.AlternateUnset || op == syntax.AlternateUnsetOrNull {
		w.phrases = append(w.phrases, []Word{value})
	}
}

func givesDefault(op syntax.ParExpOperator) bool {
	return op == syntax.DefaultUnset || op == syntax.DefaultUnsetOrNull || op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull
}

var formatVerb = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[-0-9.]*[a-z]`) })

// fillFormat puts printf's arguments into its format.
func fillFormat(args []Word) []Word {
	format, rest := args[0], args[1:]
	format.Text = formatVerb().ReplaceAllStringFunc(format.Text, func(verb string) string {
		if len(rest) > 0 {
			verb, rest = rest[0].Text, rest[1:]
		}
		return verb
	})
	return append([]Word{format}, rest...)
}
