package registry

import (
	"maps"
	"slices"

	"devrunner/proto/fault"
)

// approvalKey locates a package's approvals. The root's are in the entry itself, where Local MCP Dev Runner has them.
func approvalKey(entry Key, folder string) Key {
	if folder == "." {
		return entry
	}
	return entry.With("packages", folder)
}

// ApproveScripts switches a project's scripts on, and lists and pins some of one package.
func (d *Document) ApproveScripts(name, folder string, pins map[string]string) error {
	entry, err := d.Entry(name)
	if err != nil {
		return err
	}
	d.Set(entry.With("runScripts"), true)
	key := approvalKey(entry, folder)
	for _, script := range slices.Sorted(maps.Keys(pins)) {
		d.SetMember(key.With("allowedScripts"), script, true)
		d.Set(key.With("scriptHashes", script), pins[script])
	}
	return nil
}

// RevokeScripts withdraws scripts of one package that a project's own entry approves; with none named, all of them.
func (d *Document) RevokeScripts(name, folder string, scripts []string) error {
	entry, err := d.Entry(name)
	if err != nil {
		return err
	}
	allowed := d.Before.explicit[entry[len(entry)-1]].Scripts[folder].Allowed
	if len(scripts) == 0 {
		scripts = allowed
	}
	key := approvalKey(entry, folder)
	for _, script := range scripts {
		if !slices.Contains(allowed, script) {
			return fault.NotFound("SCRIPT_NOT_ALLOWLISTED", "The entry of %s does not approve %q.", name, script).Then("A worktree also has its source's approvals; revoke those there.")
		}
		d.SetMember(key.With("allowedScripts"), script, false)
		d.Delete(key.With("scriptHashes", script))
	}
	return nil
}
