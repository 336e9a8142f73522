package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"devrunner/frontend/e2e/harness"
)

const (
	smallFile = 4_000
	largeFile = 150_000
	// theFile is the first, and mostly the only, file of a fixture.
	theFile = "00.txt"
)

var readOperations = []operation{
	{id: "read", title: "Read 4 KB", routes: bothSets, targets: targets{anyTree: 1.25}, fixture: textFiles(1, smallFile), run: readOne},
	{id: "read150", title: "Read 150 KB", routes: bothSets, targets: targets{anyTree: 1.25}, fixture: textFiles(1, largeFile), run: readOne},
	{id: "read20", title: "Read 20 files", routes: bothSets, targets: targets{anyTree: 2}, fixture: textFiles(20, smallFile), run: readMany},
	{id: "list", title: "List 80 entries", routes: bothSets, targets: targets{anyTree: 1.25}, fixture: emptyFiles(80), run: list},
	{id: "tail", title: "Last 100 lines", routes: bothSets, fixture: textFiles(1, 10*smallFile), run: tail},
	{id: "stat", title: "Size and hash", routes: bothSets, fixture: textFiles(1, smallFile), run: stat},
}

func filesOf(count int, content func() string) harness.Files {
	files := harness.Files{}
	for i := range count {
		files[fmt.Sprintf("%02d.txt", i)] = content()
	}
	return files
}

func textFiles(count, size int) func(*corpus) harness.Files {
	return func(c *corpus) harness.Files { return filesOf(count, func() string { return c.text(size) }) }
}

func emptyFiles(count int) func(*corpus) harness.Files {
	return func(*corpus) harness.Files { return filesOf(count, func() string { return "" }) }
}

func hashOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func readOne(t *turn) {
	ours := t.timed("read_file", harness.Args{"path": t.relative(theFile)}).Str("content")
	t.expect(ours, t.files[theFile])
	if t.withPeer {
		t.expect(ours, t.askPeer(filesystemPeer, "read_text_file", harness.Args{"path": t.absolute(theFile)}).Text)
	}
}

func readMany(t *turn) {
	var relative, absolute, contents []string
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		relative, absolute, contents = append(relative, t.relative(name)), append(absolute, t.absolute(name)), append(contents, t.files[name])
	}
	t.expect(t.timed("read_files", harness.Args{"paths": relative}).Strs("files.#.content"), contents)
	if t.withPeer {
		theirs := t.askPeer(filesystemPeer, "read_multiple_files", harness.Args{"paths": absolute}).Text
		t.expect(slices.IndexFunc(contents, func(content string) bool { return !strings.Contains(theirs, content) }), -1)
	}
}

func list(t *turn) {
	ours := t.timed("list_directory", harness.Args{"path": t.folder}).Strs("entries.#.name")
	t.expect(ours, slices.Sorted(maps.Keys(t.files)))
	if t.withPeer {
		theirs := t.askPeer(filesystemPeer, "list_directory", harness.Args{"path": t.absolute(".")}).Text
		t.expect(ours, sorted(strings.Fields(strings.ReplaceAll(theirs, "[FILE]", ""))))
	}
}

func tail(t *turn) {
	lines := slices.Collect(strings.Lines(t.files[theFile]))
	t.expect(t.timed("tail_file", harness.Args{"path": t.relative(theFile)}).Str("content"), strings.Join(lines[max(0, len(lines)-100):], ""))
}

func stat(t *turn) {
	t.expect(t.timed(t.either("file_info", "file_stat"), harness.Args{"path": t.relative(theFile)}).Str("sha256"), hashOf(t.files[theFile]))
}
