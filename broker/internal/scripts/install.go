package scripts

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// CodeInstallDenied is the code of the error for a script that installs or publishes.
const CodeInstallDenied = "INSTALL_DENIED"

var (
	lifecycleScripts = []string{"preinstall", "install", "postinstall", "prepare", "prepublish", "publish", "postpublish", "prepublishOnly", "prepack", "postpack"}
	managers         = []string{"npm", "pnpm", "yarn", "bun", "npx"}
	installVerbs     = []string{"install", "i", "ci", "add", "remove", "rm", "update", "up", "exec", "dlx", "publish", "pack", "link", "rebuild", "fund"}
	// passOnWords end a package manager's own part of a command: `npm run ci` installs nothing.
	passOnWords = []string{"run", "run-script", "test", "--"}
)

// InstallCategory says in what way a script installs or publishes. It is empty for one that does not.
func (p *Package) InstallCategory(name string) string {
	if slices.Contains(lifecycleScripts, name) {
		return "lifecycle-script"
	}
	if installs(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })) {
		return "name-install"
	}
	for command := range strings.FieldsFuncSeq(p.Commands[name], func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		if installs(strings.Fields(command)) {
			return "value-install"
		}
	}
	return ""
}

func installs(words []string) bool {
	inManager := false
	for _, word := range words {
		word = strings.ToLower(strings.Trim(word, `"'`))
		if inManager && slices.Contains(installVerbs, word) {
			return true
		}
		inManager = slices.Contains(managers, path.Base(word)) || inManager && !slices.Contains(passOnWords, word)
	}
	return false
}
