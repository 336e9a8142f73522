package secrets

import (
	"errors"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestKeychainCodeTypeChecks stands in for a cgo build, which needs a Mac. It checks this
// package's calls against the real library's declarations, and does not prove that they link.
func TestKeychainCodeTypeChecks(t *testing.T) {
	const library = "github.com/keybase/go-keychain"
	folder, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", library).Output()
	if err != nil {
		t.Fatal(err)
	}
	files := token.NewFileSet()
	compiled := importer.ForCompiler(files, "gc", lookUpExportData)
	// The library's own errors are about C types, which are unknown here.
	keychain := checkForDarwin(t, files, strings.TrimSpace(string(folder)),
		types.Config{Importer: compiled, FakeImportC: true, IgnoreFuncBodies: true, Error: func(error) {}})
	var problems []error
	ours := checkForDarwin(t, files, ".", types.Config{
		Importer: importerWith{compiled, library, keychain},
		Error:    func(err error) { problems = append(problems, err) },
	})
	if err := errors.Join(problems...); err != nil || ours.Scope().Lookup("item") == nil {
		t.Errorf("the Keychain code was left out or is wrong: %v", err)
	}
}

func lookUpExportData(path string) (io.ReadCloser, error) {
	file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
	if err != nil {
		return nil, err
	}
	return os.Open(strings.TrimSpace(string(file)))
}

type importerWith struct {
	types.Importer
	path  string
	extra *types.Package
}

func (i importerWith) Import(path string) (*types.Package, error) {
	if path == i.path {
		return i.extra, nil
	}
	return i.Importer.Import(path)
}

// checkForDarwin reports errors through config.
func checkForDarwin(t *testing.T, files *token.FileSet, folder string, config types.Config) *types.Package {
	darwin := build.Default
	darwin.GOOS, darwin.GOARCH, darwin.CgoEnabled = "darwin", "arm64", true
	selected, err := darwin.ImportDir(folder, 0)
	if err != nil {
		t.Fatal(err)
	}
	var parsed []*ast.File
	for _, name := range append(selected.GoFiles, selected.CgoFiles...) {
		file, err := parser.ParseFile(files, filepath.Join(folder, name), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, file)
	}
	checked, _ := config.Check(selected.Name, files, parsed, nil)
	return checked
}
