package git

import (
	"context"
	"slices"
	"strings"
)

// Ignored lists the topmost ignored files and folders of a checkout, sensitive ones too.
// Git walks the checkout by path here, so the answer is only names for package tree to open.
func (r *Repo) Ignored(ctx context.Context) ([]string, error) {
	output, err := r.run(ctx, command{args: []string{"ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"}, workTree: r.TopLevel})
	var topmost []string
	folder := "\x00"
	for _, path := range slices.Sorted(slices.Values(splitRecords(output))) {
		if strings.HasPrefix(path, folder) {
			continue
		}
		if strings.HasSuffix(path, "/") {
			folder = path
		}
		topmost = append(topmost, strings.TrimSuffix(path, "/"))
	}
	return topmost, err
}

// Ignores reports whether a checkout's rules ignore each path, which need not exist. A folder's ends in a slash.
func (r *Repo) Ignores(ctx context.Context, paths []string) (map[string]bool, error) {
	// check-ignore refuses literal pathspecs; after "./" nothing is magic.
	dotted := make([]string, len(paths))
	for i, path := range paths {
		dotted[i] = "./" + path
	}
	output, err := r.run(ctx, command{
		args: []string{"check-ignore", "-z", "--stdin", "--no-index"}, env: []string{"GIT_LITERAL_PATHSPECS=0"},
		stdin: joinRecords(dotted), workTree: r.TopLevel,
	})
	if err != nil && !exitedWith(err, 1) {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, path := range splitRecords(output) {
		ignored[strings.TrimPrefix(path, "./")] = true
	}
	return ignored, nil
}
