package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/store/local/disk"
)

// The journal's files are named FIRSTGROUP-SALT.log, in hexadecimal. Each group in one is:
//
//	salt(8) position(20) size(8) checksum of the effects(4) checksum of the header so far(4) effects
//
// The salt marks where groups start, so that reading can go on past damage, and no value can pose
// as a group. Only one group is ever unsynced. So a bad one at the end is a write that was never
// acked, and a bad one before a good one is damage.
const (
	logNameFormat   = "%016x-%016x.log"
	groupHeaderSize = 8 + PositionSize + 8 + 4 + 4

	logFileSize = 16 << 20
	// Small groups overwrite zeros written ahead of them. On ext4 that sync takes 105 µs, and one
	// that lengthens the file 160 µs.
	zerosAhead = 512 << 10
	smallGroup = 16 << 10
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [zerosAhead]byte
)

type logFile struct{ first, salt uint64 }

// Log is the journal on disk. One goroutine may write while another trims.
type Log struct {
	fs     vfs.FS
	folder string

	// trimming is held for reading while the log is pinned.
	trimming sync.RWMutex
	mutex    sync.Mutex
	files    []logFile
	// tornTail says that Replay dropped a bad group at the end.
	tornTail bool

	// rotateAfter is a group whose file must take no later one.
	rotateAfter atomic.Uint64

	// current is the last of files, once something has been written.
	current         vfs.File
	first, salt     uint64
	written, zeroed int64
}

// OpenLog lists the files in a folder, which it creates if need be.
func OpenLog(fs vfs.FS, folder string) (*Log, error) {
	if err := disk.MakeFolder(fs, folder); err != nil {
		return nil, err
	}
	names, err := fs.List(folder)
	slices.Sort(names)
	l := &Log{fs: fs, folder: folder}
	for _, name := range names {
		var file logFile
		if _, err := fmt.Sscanf(name, logNameFormat, &file.first, &file.salt); err == nil {
			l.files = append(l.files, file)
		}
	}
	return l, err
}

func (l *Log) path(file logFile) string {
	return l.fs.PathJoin(l.folder, fmt.Sprintf(logNameFormat, file.first, file.salt))
}

// each calls use for the groups after last in some files, in order, up to and including until.
func (l *Log) each(files []logFile, last, until uint64, use func(end Position, effects []byte) error) error {
	for _, file := range files {
		if last >= until {
			break
		} else if file.first > last+1 {
			return fmt.Errorf("group %d is missing before %s: %w", last+1, l.path(file), disk.ErrDamaged)
		}
		data, err := l.read(file)
		if err != nil {
			return err
		}
		for last < until {
			end, effects, ok := nextGroup(&data, file.salt)
			if !ok {
				break
			}
			if end.Group <= last {
				continue
			}
			last++
			if end.Group != last {
				err = disk.ErrDamaged
			} else {
				err = use(end, effects)
			}
			if err != nil {
				return fmt.Errorf("group %d in %s: %w", last, l.path(file), err)
			}
		}
		if until == math.MaxUint64 {
			l.tornTail = bytes.Contains(data, binary.BigEndian.AppendUint64(nil, file.salt))
		}
	}
	return nil
}

// Pin keeps the files from being trimmed until release, which may be called more than once.
func (l *Log) Pin() (release func()) {
	l.trimming.RLock()
	return sync.OnceFunc(l.trimming.RUnlock)
}

// ReadGroups calls use for the groups after last, up to and including until. The log must be pinned.
func (l *Log) ReadGroups(last, until uint64, use func(end Position, effects []byte) error) error {
	l.mutex.Lock()
	files := slices.Clone(l.files)
	l.mutex.Unlock()
	return l.each(files, last, until, use)
}

// HasTornTail reports whether Replay dropped an incomplete group at the end.
func (l *Log) HasTornTail() bool { return l.tornTail }

// Replay syncs the files, and calls use for every group after last.
func (l *Log) Replay(last uint64, use func(end Position, effects []byte) error) error {
	for _, file := range l.files {
		opened, err := l.fs.OpenReadWrite(l.path(file), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		} else if err := errors.Join(opened.Sync(), opened.Close()); err != nil {
			return err
		}
	}
	if err := l.each(l.files, last, math.MaxUint64, func(end Position, effects []byte) error {
		last = end.Group
		return use(end, effects)
	}); err != nil {
		return err
	}
	// A file with no whole group would share its first number with the next file.
	for len(l.files) > 0 && l.files[len(l.files)-1].first > last {
		if err := l.fs.Remove(l.path(l.files[len(l.files)-1])); err != nil {
			return err
		}
		l.files = l.files[:len(l.files)-1]
	}
	return disk.SyncFolder(l.fs, l.folder)
}

func (l *Log) read(file logFile) (data []byte, err error) {
	opened, err := l.fs.Open(l.path(file))
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err == nil {
		data = make([]byte, info.Size())
		_, err = io.ReadFull(opened, data)
	}
	return data, errors.Join(err, opened.Close())
}

// nextGroup finds the next group that is whole, and moves data past it.
func nextGroup(data *[]byte, salt uint64) (end Position, effects []byte, ok bool) {
	order := binary.BigEndian
	for marker := order.AppendUint64(nil, salt); ; {
		at := bytes.Index(*data, marker)
		if at < 0 || len(*data)-at < groupHeaderSize {
			return Position{}, nil, false
		}
		header, rest := (*data)[at:at+groupHeaderSize], (*data)[at+groupHeaderSize:]
		end, fields, _ := CutPosition(header[len(marker):])
		size := order.Uint64(fields)
		if order.Uint32(fields[12:]) == crc32.Checksum(header[:groupHeaderSize-4], castagnoli) &&
			size <= uint64(len(rest)) && order.Uint32(fields[8:]) == crc32.Checksum(rest[:size], castagnoli) {
			*data = rest[size:]
			return end, rest[:size], true
		}
		*data = (*data)[at+1:]
	}
}

// WriteGroup adds a group and syncs it. It is for filling a log that no Journal is using.
func (l *Log) WriteGroup(end Position, effects []byte) error {
	return l.write(end, [][]byte{make([]byte, groupHeaderSize), effects})
}

// write adds a group and syncs it. The first piece starts with space for the header. After an error
// the same group may be written again.
func (l *Log) write(end Position, pieces [][]byte) error {
	if l.current == nil || l.written >= logFileSize || l.first <= l.rotateAfter.Load() {
		if err := l.rotate(end.Group); err != nil {
			return err
		}
	}
	size := l.fillHeader(end, pieces)
	if size >= logFileSize/16 {
		_ = l.current.Preallocate(l.written, size) // a hint, which halves the time of a large write
	}
	at := l.written
	for _, piece := range pieces {
		if _, err := l.current.WriteAt(piece, at); err != nil {
			return err
		}
		at += int64(len(piece))
	}
	if at > l.zeroed && size < smallGroup {
		// On a disk that is nearly full the group is written without them.
		if _, err := l.current.WriteAt(zeros[:], at); err != nil && !disk.IsNoSpace(err) {
			return err
		}
		l.zeroed = at + zerosAhead
	}
	if err := l.current.SyncData(); err != nil {
		return err
	}
	l.written = at
	return nil
}

func (l *Log) fillHeader(end Position, pieces [][]byte) (size int64) {
	order, checksum := binary.BigEndian, crc32.Checksum(pieces[0][groupHeaderSize:], castagnoli)
	size = int64(len(pieces[0]))
	for _, piece := range pieces[1:] {
		size, checksum = size+int64(len(piece)), crc32.Update(checksum, castagnoli, piece)
	}
	header := end.AppendTo(order.AppendUint64(pieces[0][:0], l.salt))
	header = order.AppendUint32(order.AppendUint64(header, uint64(size-groupHeaderSize)), checksum)
	order.PutUint32(pieces[0][len(header):], crc32.Checksum(header, castagnoli))
	return size
}

func (l *Log) rotate(first uint64) (err error) {
	if err := l.Close(); err != nil {
		return err
	}
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // it never fails
	file := logFile{first, binary.BigEndian.Uint64(salt[:])}
	created, err := l.fs.Create(l.path(file), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := disk.SyncFolder(l.fs, l.folder); err != nil {
		return errors.Join(err, created.Close(), l.fs.Remove(l.path(file)))
	}
	l.current, l.first, l.salt, l.written, l.zeroed = created, first, file.salt, 0, 0
	l.mutex.Lock()
	l.files = append(l.files, file)
	l.mutex.Unlock()
	return nil
}

// RotateAfter makes the next write start a new file, unless the present one began after a durable group.
func (l *Log) RotateAfter(group uint64) { l.rotateAfter.Store(group) }

// StartsAfter reports whether no file holds a group, or any before it.
func (l *Log) StartsAfter(group uint64) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.files) == 0 || l.files[0].first > group
}

// Close closes the file being written. The next write starts a new one.
func (l *Log) Close() (err error) {
	if l.current != nil {
		err, l.current = l.current.Close(), nil
	}
	return err
}

// Trim removes the files that hold no group after last, except the one being written.
func (l *Log) Trim(last uint64) error {
	if !l.trimming.TryLock() {
		return nil // the log is pinned, and a later checkpoint will trim it
	}
	defer l.trimming.Unlock()
	l.mutex.Lock()
	count := 0
	for count+1 < len(l.files) && l.files[count+1].first <= last+1 {
		count++
	}
	l.mutex.Unlock()
	return l.remove(count)
}

// RemoveAll deletes every file. The log must be closed, and a checkpoint must cover all its groups.
func (l *Log) RemoveAll() error { return l.remove(len(l.files)) }

// remove deletes the oldest files.
func (l *Log) remove(count int) (err error) {
	l.mutex.Lock()
	removed := l.files[:count]
	l.files = l.files[count:]
	l.mutex.Unlock()
	for _, file := range removed {
		err = errors.Join(err, l.fs.Remove(l.path(file)))
	}
	return err
}
