package protected

import (
	"os"
	"path"
	"syscall"
)

// Target is [Resolve] that also sees through a hard link to a protected file, and returns that file's own name.
// Nothing on a disk lists a file's other names, so it looks in the known places, the project's top and the link's folder.
func (p *Places) Target(file string) string {
	target := Resolve(file)
	info, err := os.Stat(target)
	if err != nil || !hasOtherNames(info) {
		return target
	}
	candidates := append(entriesOf(p.project), entriesOf(path.Dir(target))...)
	for _, place := range p.Known {
		candidates = append(candidates, place)
		candidates = append(candidates, entriesOf(place)...)
	}
	strictest := p.KindOf(target)
	for _, candidate := range candidates {
		kind := p.KindOf(candidate)
		isStricter := kind == Repository || kind != "" && strictest == "" || !kind.Readable() && strictest.Readable()
		if isStricter && isSameFile(candidate, info) {
			target, strictest = candidate, kind
		}
	}
	return target
}

func hasOtherNames(info os.FileInfo) bool {
	status, known := info.Sys().(*syscall.Stat_t)
	return known && info.Mode().IsRegular() && status.Nlink > 1
}

func isSameFile(file string, other os.FileInfo) bool {
	info, err := os.Lstat(file)
	return err == nil && os.SameFile(info, other)
}

func entriesOf(folder string) (files []string) {
	entries, _ := os.ReadDir(folder) // a file, or a missing folder, has none
	for _, entry := range entries {
		files = append(files, path.Join(folder, entry.Name()))
	}
	return files
}
