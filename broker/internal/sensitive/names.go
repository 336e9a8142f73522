package sensitive

import (
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// GitDir is hidden whatever the owner exempts: writing there would run programs as the owner.
const GitDir = ".git"

// Names lists the built-in secret names, as lower-case globs for one path
// component. A glob has at most one star.
var Names = []string{
	".env", ".env.*", ".envrc", ".ssh", ".gnupg", ".aws", ".netrc", ".npmrc", ".pypirc", ".git-credentials",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "secring.gpg", "private-keys-v1.gpg",
	"credentials", "credentials.json",
	"secret.json", "secret.yml", "secret.yaml", "secret.env",
	"secrets.json", "secrets.yml", "secrets.yaml", "secrets.env",
	"serviceaccount*.json", "service-account*.json", "service_account*.json",
	"*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keychain", "*.keychain-db",
	"*.tfstate", "*.tfstate.backup",
}

// TemplateMarks make a secret's name that of a template, as its last or last but one extension.
var TemplateMarks = []string{".example", ".sample", ".template", ".dist"}

// DependencyFolders hold third-party code, whose certificates and `credentials`
// packages are public. The list is fixed because a repository controls its ignore rules.
var DependencyFolders = []string{"node_modules", "bower_components", "site-packages", "dist-packages", "vendor"}

type nameGlob struct {
	prefix, suffix string
	hasStar        bool
}

// globsByLastByte narrows Names to the few that can match, since a walk asks about every file.
var globsByLastByte = func() (table [256][]nameGlob) {
	for _, name := range Names {
		var glob nameGlob
		glob.prefix, glob.suffix, glob.hasStar = strings.Cut(name, "*")
		for last := range table {
			if end := name[len(name)-1]; end == '*' || int(end) == last {
				table[last] = append(table[last], glob)
			}
		}
	}
	return table
}()

func isSecretName(name string) bool {
	if name == "" {
		return false
	}
	for _, glob := range globsByLastByte[name[len(name)-1]] {
		rest, ok := strings.CutPrefix(name, glob.prefix)
		if ok && (rest == "" && !glob.hasStar || glob.hasStar && strings.HasSuffix(rest, glob.suffix)) {
			return !isTemplate(name)
		}
	}
	return false
}

// isTemplate looks no further back than two extensions, so www.example.com.key stays a secret.
func isTemplate(name string) bool {
	stem := strings.TrimSuffix(name, path.Ext(name))
	for _, mark := range TemplateMarks {
		if strings.HasSuffix(name, mark) || strings.HasSuffix(stem, mark) {
			return true
		}
	}
	return false
}

func isPublicInDependency(name string, isDir bool) bool {
	return isDir && name == "credentials" ||
		!strings.HasPrefix(name, ".env.") && (strings.HasSuffix(name, ".pem") || strings.HasSuffix(name, ".key"))
}

// Fold maps every spelling that a case-blind file system may take for one name to the same string.
func Fold(name string) string {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			// HFS+ ignores format characters such as the zero-width joiner.
			visible := strings.Map(func(r rune) rune {
				if unicode.Is(unicode.Cf, r) {
					return -1
				}
				return r
			}, name)
			return norm.NFC.String(cases.Fold().String(norm.NFD.String(visible)))
		}
	}
	return strings.ToLower(name)
}
