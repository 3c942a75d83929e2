// Package manual checks the README and the pages under docs as a whole.
package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	project = os.DirFS("../..")

	codeBlock = regexp.MustCompile("(?s)```.*?```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.+?)\r?$`)
	namedSpot = regexp.MustCompile(`<a id="([^"]+)">`)
	// notInAnchor is what GitHub leaves out when it makes an anchor of a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func pages(t *testing.T) []string {
	t.Helper()
	found := []string{"README.md"}
	err := fs.WalkDir(project, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			found = append(found, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := fs.ReadFile(project, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}

func anchors(text string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}
	for _, match := range namedSpot.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// A target is where a link leads within the project.
type target struct{ file, anchor string }

func targets(t *testing.T, page string) (found []target) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
		file, anchor, _ := strings.Cut(match[1], "#")
		switch {
		case strings.Contains(file, "://"):
		case file == "":
			found = append(found, target{page, anchor})
		default:
			found = append(found, target{path.Join(path.Dir(page), file), anchor})
		}
	}
	return found
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, to := range targets(t, page) {
			if _, err := fs.Stat(project, to.file); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, to.file)
			} else if to.anchor != "" && !slices.Contains(anchors(prose(t, to.file)), to.anchor) {
				t.Errorf("%s links to #%s, which %s does not have", page, to.anchor, to.file)
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	listed := targets(t, "README.md")
	for _, page := range pages(t)[1:] {
		if !slices.Contains(listed, target{file: page}) {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
