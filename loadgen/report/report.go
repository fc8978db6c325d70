// Package report turns saved results into one HTML page that works offline, or into a CSV table.
package report

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/saved"
)

// The page holds its data as JSON, and these scripts draw it as SVG. They put text on the page
// only as text nodes, and its content security policy lets nothing else run or load.
//
//go:embed assets/*.html assets/*.css assets/*.js
var assets embed.FS

// scripts share one scope. The last starts the page.
var scripts = []string{"dom.js", "scale.js", "chart.js", "curves.js", "load.js", "compare.js", "detail.js", "table.js", "main.js"}

// Write writes a report of the results under paths to the file out: a table if its name ends in .csv,
// and a page if it ends in .html. Each path is a file or a folder, as package results reads them.
// A page of two paths compares the second with the first. Write replaces an earlier report, but
// never a file that it reads.
func Write(out string, paths ...string) error {
	if len(paths) == 0 {
		return errors.New("there are no results to report: give a path")
	}
	for _, path := range paths {
		inputs, _ := saved.Find(path) // Load reports what cannot be read
		err := files.CheckApart(files.Named("the argument "+path, inputs...), files.Named("the output path", out))
		if err != nil {
			return err
		}
	}
	extension := strings.ToLower(filepath.Ext(out))
	if !slices.Contains([]string{".html", ".htm", ".csv"}, extension) {
		return fmt.Errorf("cannot write a report to %q: give a name that ends in .html or .csv", out)
	}
	runs, err := saved.Load(paths)
	if err != nil {
		return err
	}
	var data []byte
	if extension == ".csv" {
		data, err = renderCSV(runs)
	} else {
		data, err = renderHTML(runs, paths)
	}
	if err != nil {
		return err
	}
	return files.Write(out, data)
}

// renderHTML returns the page for one run or more.
func renderHTML(runs []*saved.Run, paths []string) ([]byte, error) {
	layout, err := template.ParseFS(assets, "assets/page.html")
	if err != nil {
		return nil, err
	}
	page := newPage(runs)
	if len(paths) == 2 {
		page.addComparison(paths[0], paths[1])
	}
	style, script := concatenate("style.css"), concatenate(scripts...)
	var out bytes.Buffer
	err = layout.Execute(&out, map[string]any{
		"Page":   page,
		"Style":  template.CSS(style),
		"Script": template.JS(script),
		"Policy": fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s", digest(style), digest(script)),
	})
	return out.Bytes(), err
}

func concatenate(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		data, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err) // it is embedded
		}
		all.Write(data)
	}
	// A browser drops the carriage returns of a Windows checkout before it checks the digest.
	return strings.ReplaceAll(all.String(), "\r", "")
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
