package events

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
)

// compactionKey is where the API servers agree on compactions. One that has compacted
// once panics if it then finds the key missing (Kubernetes 1.33 to 1.37). A write after
// the start could come too late, so the key is in the data that every member starts on.
const compactionKey = "compact_rev_key"

// The parts of bbolt's file format 2, in which etcd keeps its database.
const (
	pageSize = 4096
	magic    = 0xED0CDAED

	leafPage     = 0x02
	metaPage     = 0x04
	freeListPage = 0x10
	isBucket     = 0x01

	freeListAt = 2
	rootAt     = 3
)

// entry is a key of a bucket, or with isBucket a bucket of the root.
type entry struct {
	flags      uint32
	key, value []byte
}

// seed returns an etcd database that has only compactionKey, at revision 2.
// It is written here because bbolt itself works only on a real file.
func seed() []byte {
	revision := slices.Concat(binary.BigEndian.AppendUint64(nil, 2), []byte("_"), make([]byte, 8))
	// This is etcd's message KeyValue: the key, the revisions of its creation and last change, version 1, and "0".
	keyValue := slices.Concat([]byte{0x0a, byte(len(compactionKey))}, []byte(compactionKey),
		[]byte{0x10, 2, 0x18, 2, 0x20, 1, 0x2a, 1, '0'})
	contents := map[string][]entry{"key": {{key: revision, value: keyValue}}}

	var buckets []entry
	var pages []byte
	next := uint64(rootAt + 1)
	for _, name := range []string{"cluster", "key", "members", "members_removed", "meta"} {
		const sequence = uint64(0)
		buckets = append(buckets, entry{isBucket, []byte(name), pack(next, sequence)})
		pages = append(pages, leaf(next, contents[name])...)
		next++
	}
	freeList := page(freeListAt, freeListPage, 0, nil)
	return slices.Concat(meta(0, next), meta(1, next), freeList, leaf(rootAt, buckets), pages)
}

// pack writes numbers in the byte order of both amd64 and arm64.
func pack(numbers ...any) (data []byte) {
	for _, number := range numbers {
		data, _ = binary.Append(data, binary.LittleEndian, number) // Each has a fixed size.
	}
	return data
}

func page(id uint64, kind, count uint16, body []byte) []byte {
	const overflow = uint32(0)
	data := make([]byte, pageSize)
	copy(data, append(pack(id, kind, count, overflow), body...))
	return data
}

// meta is one of the file's two headers. Its ID is also the number of its transaction.
func meta(id, pages uint64) []byte {
	const format, flags, sequence = uint32(2), uint32(0), uint64(0)
	body := pack(uint32(magic), format, uint32(pageSize), flags, uint64(rootAt), sequence, uint64(freeListAt), pages, id)
	sum := fnv.New64a()
	_, _ = sum.Write(body)
	return page(id, metaPage, 0, append(body, pack(sum.Sum64())...))
}

// leaf has a header for each of the sorted entries, and then their keys and values.
func leaf(id uint64, entries []entry) []byte {
	const headerSize = 16
	var headers, data []byte
	for i, e := range entries {
		distance := (len(entries)-i)*headerSize + len(data)
		headers = append(headers, pack(e.flags, uint32(distance), uint32(len(e.key)), uint32(len(e.value)))...)
		data = slices.Concat(data, e.key, e.value)
	}
	return page(id, leafPage, uint16(len(entries)), append(headers, data...))
}
