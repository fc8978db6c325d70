package endtoend

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var firstCell = regexp.MustCompile(`(?m)^\|([^|\n]*)\|`)

func TestDocsListEveryCode(t *testing.T) {
	var rows strings.Builder
	for name, page := range projectFiles(t, ".md") {
		if strings.HasPrefix(name, "docs/") {
			rows.WriteString(strings.Join(firstCell.FindAllString(prose(page), -1), ""))
		}
	}
	codes := findCodes(t)
	for _, each := range []code{
		{"warning", "client_bound"}, {"warning", "no_usage"}, {"warning", "failures"}, {"error kind", "dial"}, {"cause", "queueing"},
	} {
		if codes[each] == "" {
			t.Errorf("the search of the source missed the %s %s", each.kind, each.name)
		}
	}
	for code, dir := range codes {
		if !strings.Contains(rows.String(), "`"+code.name+"`") {
			t.Errorf("no row of a table in docs starts with the %s `%s`, which %s gives", code.kind, code.name, dir)
		}
	}
}

type code struct{ kind, name string }

// findCodes returns the warnings, error kinds and causes in the source, each with a folder that has it.
func findCodes(t *testing.T) map[code]string {
	packages := map[string][]ast.Node{}
	for name, source := range projectFiles(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || !under(name, "loadgen", "internal") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		packages[path.Dir(name)] = slices.AppendSeq(packages[path.Dir(name)], ast.Preorder(file))
	}
	codes := map[code]string{}
	for dir, nodes := range packages {
		constants := map[string]string{}
		for _, spec := range only[*ast.ValueSpec](nodes) {
			for i, value := range spec.Values {
				if text, ok := stringOf(value); ok {
					constants[spec.Names[i].Name] = text
					if kind, ok := map[string]string{"ErrorKind": "error kind", "Cause": "cause"}[lastName(spec.Type)]; ok {
						codes[code{kind, text}] = dir
					}
				}
			}
		}
		for _, expr := range slices.Concat(warningCodes(nodes), codeArguments(nodes)) {
			if text, ok := stringOf(expr); ok {
				codes[code{"warning", text}] = dir
			} else if text, ok := constants[lastName(expr)]; ok {
				codes[code{"warning", text}] = dir
			} else if source := types.ExprString(expr); source != "code" && !strings.Contains(source, ".Code") {
				t.Errorf("in %s, a warning's code is %s: give a constant, or pass one on in a parameter named code", dir, source)
			}
		}
	}
	return codes
}

// warningCodes returns the code of each literal Warning.
func warningCodes(nodes []ast.Node) (codes []ast.Expr) {
	var warnings []*ast.CompositeLit
	for _, literal := range only[*ast.CompositeLit](nodes) {
		if list, ok := literal.Type.(*ast.ArrayType); ok && lastName(list.Elt) == "Warning" {
			warnings = append(warnings, only[*ast.CompositeLit](literal.Elts)...)
		} else if lastName(literal.Type) == "Warning" {
			warnings = append(warnings, literal)
		}
	}
	for _, warning := range warnings {
		for i, field := range warning.Elts {
			if pair, keyed := field.(*ast.KeyValueExpr); keyed && lastName(pair.Key) == "Code" {
				codes = append(codes, pair.Value)
			} else if !keyed && i == 0 {
				codes = append(codes, field)
			}
		}
	}
	return codes
}

// codeArguments returns what is passed to the functions that make a Warning from a parameter named code.
func codeArguments(nodes []ast.Node) (codes []ast.Expr) {
	functions := map[*ast.FuncLit]string{}
	for _, f := range only[*ast.FuncDecl](nodes) {
		functions[&ast.FuncLit{Type: f.Type, Body: f.Body}] = f.Name.Name
	}
	for _, assignment := range only[*ast.AssignStmt](nodes) {
		if f, ok := assignment.Rhs[0].(*ast.FuncLit); ok {
			functions[f] = lastName(assignment.Lhs[0])
		}
	}
	for f, name := range functions {
		var parameters []*ast.Ident
		for _, field := range f.Type.Params.List {
			parameters = append(parameters, field.Names...)
		}
		at := slices.IndexFunc(parameters, func(p *ast.Ident) bool { return p.Name == "code" })
		if at < 0 || len(warningCodes(slices.Collect(ast.Preorder(f)))) == 0 {
			continue
		}
		for _, call := range only[*ast.CallExpr](nodes) {
			if lastName(call.Fun) == name && at < len(call.Args) {
				codes = append(codes, call.Args[at])
			}
		}
	}
	return codes
}

func only[T, N ast.Node](nodes []N) (matching []T) {
	for _, node := range nodes {
		if match, ok := any(node).(T); ok {
			matching = append(matching, match)
		}
	}
	return matching
}

// lastName returns the Name of an expression such as Name or pkg.Name.
func lastName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	}
	return ""
}

func stringOf(expr ast.Expr) (text string, ok bool) {
	if literal, ok := expr.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		return literal.Value[1 : len(literal.Value)-1], true
	}
	return "", false
}
