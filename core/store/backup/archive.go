package backup

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"purser/core/model"
	"purser/core/platform/json"
)

// packTree adds a file or a directory to an archive under a name. It follows symbolic links, as the head does. Within a
// directory it leaves out a link that leads nowhere, and anything that is neither a file nor a directory.
func packTree(archive *tar.Writer, path, name string) error {
	info, err := os.Stat(path)
	isTopLevel := filepath.Dir(name) == "."
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isTopLevel:
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return packDir(archive, path, name, info)
	case info.Mode().IsRegular():
		return packFile(archive, path, name, info)
	}
	return nil
}

func packDir(archive *tar.Writer, path, name string, info fs.FileInfo) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	if err := writeHeader(archive, name, info); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := packTree(archive, filepath.Join(path, entry.Name()), name+"/"+entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func packFile(archive *tar.Writer, path, name string, info fs.FileInfo) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := writeHeader(archive, name, info); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

func writeHeader(archive *tar.Writer, name string, info fs.FileInfo) error {
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = name
	nameGroup(header)
	return archive.WriteHeader(header)
}

// Check reads a backup to its end, where its checksum is, and returns its manifest.
func Check(r io.Reader) (Manifest, error) {
	return walk(r, func(*tar.Header, io.Reader) error { return nil })
}

// walk reads a whole backup, and calls visit for each file and directory after the manifest.
func walk(r io.Reader, visit func(*tar.Header, io.Reader) error) (Manifest, error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return Manifest{}, damagedError(err)
	}
	archive := tar.NewReader(zipped)
	manifest, err := readManifest(archive)
	if err != nil {
		return manifest, err
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return manifest, damagedError(err)
		}
		if err := visit(header, archive); err != nil {
			return manifest, err
		}
	}
	// gzip verifies its checksum only at the very end.
	if _, err := io.Copy(io.Discard, zipped); err != nil {
		return manifest, damagedError(err)
	}
	return manifest, nil
}

func readManifest(archive *tar.Reader) (Manifest, error) {
	var manifest Manifest
	errMissing := damagedError(errors.New("it has no manifest"))
	header, err := archive.Next()
	if err != nil || header.Name != manifestFile {
		return manifest, errMissing
	}
	if err := json.NewDecoder(archive).Decode(&manifest); err != nil {
		return manifest, errMissing
	}
	if manifest.Format != formatVersion {
		return manifest, model.NewerFormat(manifest.Format, formatVersion)
	}
	return manifest, nil
}

// damagedError says in plain words what an error from reading a backup means.
func damagedError(err error) error {
	switch {
	case errors.Is(err, gzip.ErrHeader):
		return errors.New("it is not a backup; purser backup makes one")
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("the backup is incomplete: the file has been cut short")
	}
	return fmt.Errorf("the backup is damaged: %w", err)
}

// unpack writes the files of a backup into an empty directory. No name in the backup can lead out of that directory.
func unpack(source io.ReadSeeker, dir string) error {
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = walk(source, func(header *tar.Header, content io.Reader) error {
		if err := unpackEntry(root, header, content); err != nil {
			return err
		}
		return restoreGroup(filepath.Join(dir, header.Name), header)
	})
	return err
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	mode := fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		if err := root.MkdirAll(header.Name, 0o700); err != nil {
			return err
		}
		return root.Chmod(header.Name, mode|0o700)
	}
	if err := root.MkdirAll(filepath.Dir(header.Name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(header.Name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
}
