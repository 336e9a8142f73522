// Package scripts reads a package.json and decides which of its scripts may run.
package scripts

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"devrunner/broker/internal/text"
	"devrunner/broker/internal/tree"
	"devrunner/proto/fault"
)

const (
	manifestName     = "package.json"
	maxManifestBytes = 1 << 20
)

// CodeNotAllowed is the code of the error for a script that is absent or that the owner has not listed.
const CodeNotAllowed = "SCRIPT_NOT_ALLOWLISTED"

var lockFiles = []struct{ name, manager string }{
	{"pnpm-lock.yaml", "pnpm"}, {"yarn.lock", "yarn"}, {"bun.lock", "bun"}, {"bun.lockb", "bun"},
	{"package-lock.json", "npm"}, {"npm-shrinkwrap.json", "npm"}, {"pnpm-workspace.yaml", "pnpm"},
}

// Package is one package.json as it was read. A run uses these commands and never reads the file again.
type Package struct {
	// Folder is real and root-relative.
	Folder string
	// SHA256 is the hash of the whole file.
	SHA256 string
	// Manager is empty if nothing names one.
	Manager  string
	Commands map[string]string

	manifest gjson.Result
}

// Load reads the package in a folder.
func Load(root *tree.Root, folder string) (*Package, error) {
	manifest, hash, err := readManifest(root, folder)
	if err != nil {
		return nil, err
	}
	loaded := &Package{Folder: folder, SHA256: hash, Manager: findManager(root, folder, manifest), Commands: map[string]string{}, manifest: manifest}
	if listed := manifest.Get("scripts"); listed.IsObject() {
		// As in npm, the last of two scripts with one name counts.
		for name, command := range listed.ForEach {
			if command.Type == gjson.String {
				loaded.Commands[name.Str] = command.Str
			}
		}
	}
	return loaded, nil
}

func readManifest(root *tree.Root, folder string) (manifest gjson.Result, hash string, err error) {
	rel := tree.Join(folder, manifestName)
	file, err := root.OpenFile(rel)
	if fault.Is(err, tree.CodeNotFound) {
		return manifest, "", fault.NotFound(CodeNotAllowed, "There is no %s, and so no script.", rel).Then("Name a package's folder as cwd, or use run_command.")
	}
	if err != nil {
		return manifest, "", err
	}
	defer file.Close()
	if file.Info.Size > maxManifestBytes {
		return manifest, "", fault.TooLarge("PACKAGE_JSON_INVALID", "%s is larger than 1 MiB.", rel).Then("Make it smaller.")
	}
	stored, err := file.Bytes()
	if err != nil {
		return manifest, "", err
	}
	encoding, err := text.Choose(stored, "")
	if err != nil {
		return manifest, "", err
	}
	source, err := io.ReadAll(encoding.NewReader(bytes.NewReader(stored[len(encoding.Mark):])))
	if manifest = gjson.ParseBytes(source); err != nil || !json.Valid(source) || !manifest.IsObject() {
		return manifest, "", fault.Conflict("PACKAGE_JSON_INVALID", "%s is not a valid JSON object.", rel).Then("Read it and mend it.")
	}
	return manifest, hashOf(stored), nil
}

// findManager looks in the package's folder, then in those above, where a monorepo names it.
func findManager(root *tree.Root, folder string, manifest gjson.Result) string {
	for {
		if name, _, _ := strings.Cut(manifest.Get("packageManager").Str, "@"); name != "" {
			return name
		}
		for _, lock := range lockFiles {
			if _, err := root.Lstat(tree.Join(folder, lock.name)); err == nil {
				return lock.manager
			}
		}
		if folder == "." {
			return ""
		}
		folder = path.Dir(folder)
		manifest, _, _ = readManifest(root, folder)
	}
}

func hashOf(content []byte) string {
	hash := sha256.Sum256(content)
	return hex.EncodeToString(hash[:])
}

// Names lists the scripts in order.
func (p *Package) Names() []string { return slices.Sorted(maps.Keys(p.Commands)) }

// Hash is the pin of a script's present command, by Local MCP Dev Runner's formula.
func (p *Package) Hash(name string) string {
	return hashOf([]byte("script:" + name + "\x00" + p.Commands[name]))
}

// CheckManager refuses a package whose scripts are not npm's or pnpm's.
func (p *Package) CheckManager() error {
	switch p.Manager {
	case "npm", "pnpm":
		return nil
	case "":
		return fault.Conflict("PACKAGE_MANAGER_UNKNOWN", "No lock file and no packageManager field names the package manager.").
			Then(`Add "packageManager" to package.json, or use run_command.`)
	}
	return fault.Conflict("PACKAGE_MANAGER_UNSUPPORTED", "Only npm's and pnpm's scripts run, and this package uses %.40s.", p.Manager).Then("Use run_command.")
}
