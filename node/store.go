package node

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vipeer-cdn/vipeer/contentstore"
	"github.com/vipeer-cdn/vipeer/contentstore/device"
	"github.com/vipeer-cdn/vipeer/internal/ccn"
)

// loadPatience is how long a node waits for its store before it serves without.
// Only rebuilding the index of a large one takes that long.
const loadPatience = 10 * time.Second

func (n *Node) openStore(budget budget) (*contentstore.Store, error) {
	volumes, err := n.volumes()
	if err != nil {
		return nil, err
	}
	rules := n.layout.Load().Policy(n.Node)
	store, err := contentstore.Open(contentstore.Config{
		Volumes: volumes, LRU: rules.LRU, PinRoom: rules.PinRoom,
		Copies: budget.copies, Index: budget.index, Sketch: budget.sketch, Backlog: budget.buffers / 2, Purges: n.purges, Log: n.log,
		Vouched: func(name ccn.Name, head *ccn.Head) bool { return n.layout.Load().vouches(name, head) },
		Standing: func(name ccn.Name) contentstore.Standing {
			s := n.routes.Load().Subject(name)
			return contentstore.Standing{Gain: s.Saving, Home: s.Paces, Pinned: s.Pinned}
		},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadPatience)
	defer cancel()
	if !store.AwaitLoaded(ctx) {
		n.log.Warn("the store is still loading; until it has, requests for what it holds are misses")
	}
	if n.HasDisk() {
		debug.FreeOSMemory() // Loading leaves a lot behind.
	}
	return store, nil
}

func (n *Node) volumes() (volumes []contentstore.Volume, err error) {
	if !n.HasDisk() {
		return []contentstore.Volume{{Name: "memory", Device: device.Memory{}, Capacity: n.Capacity()}}, nil
	}
	for _, disk := range n.Fleet().Stores(n.Node) {
		switch folder, err := device.Lock(disk.Dir); {
		case err == nil:
			if total := folder.FileSystemSize(); total > 0 && total < int64(disk.Size) {
				n.log.Warn("the store is larger than its file system; it will keep what fits, but be home to too much", "volume", disk.Dir, "size", disk.Size.String(), "file_system", humanize.IBytes(uint64(total)))
			}
			volumes = append(volumes, contentstore.Volume{Name: disk.Dir, Device: folder, Capacity: int64(disk.Size)})
		case contentstore.IsDeviceFault(err):
			volumes = append(volumes, contentstore.Volume{Name: disk.Dir, Device: device.Failed{Err: err}, Capacity: int64(disk.Size)})
		default:
			for _, v := range volumes {
				_ = v.Device.Close()
			}
			return nil, err
		}
	}
	return volumes, nil
}
