package git

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"devrunner/broker/internal/tree"
)

const attributesFile = ".gitattributes"

// mirror is a private work tree with copies of a few working files, read through
// package tree. Git can open those by path, since nothing else writes there.
type mirror struct {
	repo   *Repo
	folder string
	files  *os.Root
	// prepared holds the root-relative folders that exist in the mirror, with their attributes.
	prepared      map[string]bool
	hasAttributes bool
}

func (r *Repo) newMirror() (*mirror, error) {
	folder, err := r.runner.scratch()
	if err != nil {
		return nil, err
	}
	m := &mirror{repo: r, folder: folder, prepared: map[string]bool{}}
	if err = os.MkdirAll(filepath.Join(m.workTree(), r.prefix), 0o700); err == nil {
		m.files, err = os.OpenRoot(filepath.Join(m.workTree(), r.prefix))
	}
	for _, file := range r.readAboveRoot(attributesFile) {
		m.hasAttributes = true
		err = errors.Join(err, os.WriteFile(filepath.Join(m.workTree(), file.folder, attributesFile), []byte(file.content), 0o600))
	}
	if err != nil {
		m.close()
		return nil, err
	}
	m.hasAttributes = m.hasAttributes || slices.ContainsFunc(r.sharedAttributeFiles(), exists)
	return m, nil
}

func (r *Repo) sharedAttributeFiles() []string {
	return []string{r.settings.values["core.attributesfile"], filepath.Join(r.CommonDir, "info", "attributes")}
}

func (m *mirror) workTree() string  { return filepath.Join(m.folder, "files") }
func (m *mirror) indexFile() string { return filepath.Join(m.folder, "index") }

func (m *mirror) close() {
	if m.files != nil {
		_ = m.files.Close()
	}
	_ = os.RemoveAll(m.folder)
}

// command runs git on the mirror, with the index that setIndex wrote or an empty one.
func (m *mirror) command(args ...string) command {
	return command{args: args, workTree: m.workTree(), indexFile: m.indexFile()}
}

func (m *mirror) setIndex(entries []indexEntry) error {
	return os.WriteFile(m.indexFile(), m.repo.encodeIndex(entries), 0o600)
}

// prepare copies the attribute files that apply in a folder.
func (m *mirror) prepare(folder string) error {
	if m.prepared[folder] {
		return nil
	}
	m.prepared[folder] = true
	if folder != "." {
		if err := m.prepare(path.Dir(folder)); err != nil {
			return err
		}
	}
	file, err := m.repo.root.OpenExact(tree.Join(folder, attributesFile))
	if err != nil {
		return nil //nolint:nilerr // Git too goes on without an attribute file that it cannot read.
	}
	defer file.Close()
	m.hasAttributes = true
	return m.write(file.Path, 0o600, io.LimitReader(file.Reader(), maxPatternBytes))
}

// put stores content under a working file's path and mode. A link's content is its text.
func (m *mirror) put(rel string, mode fs.FileMode, content io.Reader) error {
	if err := m.prepare(path.Dir(rel)); err != nil {
		return err
	}
	// The copy that prepare made of an attribute file has another mode.
	if path.Base(rel) == attributesFile {
		_ = m.files.Remove(rel)
	}
	return m.write(rel, mode, content)
}

func (m *mirror) write(rel string, mode fs.FileMode, content io.Reader) error {
	if err := m.files.MkdirAll(path.Dir(rel), 0o700); err != nil {
		return tree.Explain(err, rel)
	}
	if mode.Type() == fs.ModeSymlink {
		text, err := io.ReadAll(content)
		return tree.Explain(errors.Join(err, m.files.Symlink(string(text), rel)), rel)
	}
	file, err := m.files.OpenFile(rel, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600|mode&0o100)
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close())
	}
	return tree.Explain(err, rel)
}

// conversion is how git changes a working file's bytes when it stores them.
type conversion struct {
	// filter names the driver, which never runs here.
	filter string
	// rewrites is set if line ends, $Id$ or the encoding may be converted.
	rewrites bool
}

// conversions looks up the attributes of root-relative paths, with no process if there are none anywhere.
func (m *mirror) conversions(ctx context.Context, rels []string) (map[string]conversion, error) {
	found, topPaths := make(map[string]conversion, len(rels)), make([]string, len(rels))
	for i, rel := range rels {
		if err := m.prepare(path.Dir(rel)); err != nil {
			return nil, err
		}
		found[rel], topPaths[i] = conversion{rewrites: m.repo.settings.isOn("core.autocrlf", false)}, m.repo.prefix+rel
	}
	if !m.hasAttributes || len(rels) == 0 {
		return found, nil
	}
	request := m.command("check-attr", "-z", "--stdin", "filter", "text", "crlf", "eol", "ident", "working-tree-encoding")
	request.stdin = joinRecords(topPaths)
	output, err := m.repo.run(ctx, request)
	if err != nil {
		return nil, err
	}
	for record := range slices.Chunk(splitRecords(output), 3) {
		rel, attribute, value := strings.TrimPrefix(record[0], m.repo.prefix), record[1], record[2]
		known := found[rel]
		switch {
		case value == "unspecified" || value == "unset":
		case attribute != "filter":
			known.rewrites = true
		case value != "set":
			known.filter = value
		}
		found[rel] = known
	}
	return found, nil
}
