package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"devrunner/frontend/e2e/harness"
)

const (
	oldLine = "the one line to edit"
	newLine = "the line, edited"
	// peersFile starts as a copy of theFile.
	peersFile = "peer.txt"
	newName   = "new.txt"
)

var writeOperations = []operation{
	{id: "edit", title: "Edit a line", routes: bothSets, targets: targets{anyTree: 1}, fixture: editableTwins, run: edit},
	{id: "write", title: "Write 4 KB", routes: bothSets, targets: targets{anyTree: 1}, fixture: editableTwins, run: write},
	{id: "create", title: "Create a file", routes: registrySet, cost: scan, fixture: emptyFiles(1), run: create},
	{id: "mkdir", title: "Make a folder", routes: bothSets, cost: scan, fixture: emptyFiles(1), run: makeFolder},
	{id: "copy", title: "Copy a file", routes: bothSets, cost: scan, fixture: textFiles(1, smallFile), run: transferWith("copy_file")},
	{id: "rename", title: "Rename a file", routes: bothSets, cost: scan, fixture: textFiles(1, smallFile), run: transferWith("rename_file")},
	{id: "delete", title: "Delete a file", routes: bothSets, cost: scan, fixture: textFiles(1, smallFile), run: remove},
	{id: "batch", title: "Change 10 files at once", routes: bothSets, cost: scan, fixture: textFiles(10, smallFile), run: changeAndUndo},
}

func editableTwins(c *corpus) harness.Files {
	content := c.text(smallFile/2) + oldLine + "\n" + c.text(smallFile/2)
	return harness.Files{theFile: content, peersFile: content}
}

func edit(t *turn) {
	t.timed(t.either("replace_text", "edit_file"), harness.Args{
		"path": t.relative(theFile), "expectedSha256": hashOf(t.files[theFile]), t.either("oldText", "old_text"): oldLine, t.either("newText", "new_text"): newLine,
	})
	t.compareChanges("edit_file", harness.Args{"edits": []harness.Args{{"oldText": oldLine, "newText": newLine}}})
}

func write(t *turn) {
	content := t.stage.text(smallFile)
	t.timed("write_file", harness.Args{"path": t.relative(theFile), "expectedSha256": hashOf(t.files[theFile]), "content": content})
	t.compareChanges("write_file", harness.Args{"content": content})
}

func (t *turn) compareChanges(tool string, args harness.Args) {
	if t.withPeer {
		t.row.syncs = append(t.row.syncs, t.costOfSyncs())
		args["path"] = t.absolute(peersFile)
		t.askPeer(filesystemPeer, tool, args)
		t.expect(t.onDisk(theFile), t.onDisk(peersFile))
	}
}

// costOfSyncs times only the syncs of one change: its undo record and its draft, each with its folder.
func (t *turn) costOfSyncs() (total time.Duration) {
	sync := func(file *os.File, err error) {
		t.must(err)
		started := time.Now()
		err = file.Sync()
		total += time.Since(started)
		t.must(errors.Join(err, file.Close()))
	}
	for _, kind := range []string{"records", "drafts"} {
		folder, name := t.stage.host.Folder(kind, nil), fmt.Sprint(filepath.Base(t.name), t.number)
		folder.Write(harness.Files{name + ".new": t.files[theFile]})
		sync(os.Open(folder.Path(name + ".new")))
		t.must(os.Rename(folder.Path(name+".new"), folder.Path(name)))
		sync(os.Open(folder.Dir))
	}
	return total
}

func create(t *turn) {
	content := t.stage.text(smallFile)
	t.timed("create_file", harness.Args{"path": t.relative(newName), "content": content})
	t.expect(t.onDisk(newName), content)
}

func makeFolder(t *turn) {
	t.timed(t.either("create_directory", "make_directory"), harness.Args{"path": t.relative("made")})
	t.expect(t.stage.checkout.Has(t.relative("made")), true)
}

func transferWith(tool string) func(*turn) {
	return func(t *turn) {
		t.timed(tool, harness.Args{"source": t.relative(theFile), "destination": t.relative(newName)})
		t.expect(t.onDisk(newName), t.files[theFile])
	}
}

func remove(t *turn) {
	t.timed("delete_file", harness.Args{"path": t.relative(theFile), "expectedSha256": hashOf(t.files[theFile])})
	t.expect(t.stage.checkout.Has(t.relative(theFile)), false)
}

func changeAndUndo(t *turn) {
	var changes []harness.Args
	for _, name := range slices.Sorted(maps.Keys(t.files)) {
		changes = append(changes, harness.Args{"op": "write", "path": t.relative(name), "expectedSha256": hashOf(t.files[name]), "content": t.files[name] + newLine})
	}
	change := t.timed("apply_changes", harness.Args{"changes": changes}).Str("changeId")
	t.expect(t.onDisk(theFile), t.files[theFile]+newLine)
	t.as("Undo a change of 10 files").timed("undo", harness.Args{"changeId": change})
	t.expect(t.onDisk(theFile), t.files[theFile])
}
