package catalog

import "strings"

// Nearest returns the known name that a misspelt one most likely stands for, or "".
// Case and separators cost nothing, so that dry_run leads to dryRun.
func Nearest(name string, known []string) string {
	const longestName = 64
	if len(name) > longestName {
		return ""
	}
	given := fold(name)
	nearest, least := "", len(given)/3+2
	for _, candidate := range known {
		folded := fold(candidate)
		distance := editDistance(given, folded)
		if min(len(given), len(folded)) >= 4 && (strings.Contains(given, folded) || strings.Contains(folded, given)) {
			distance = min(distance, 2)
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

func fold(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name))
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
