package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// offloadHeader is the struct virtio_net_hdr before each frame. It tells the
	// receiver that the checksum was left out, so that nobody computes one.
	offloadHeader = 10
	mostHeld      = 1 << 15 // Frames, in one direction.
	socketBuffer  = 8 << 20
	// soon is nearer than a timer is worth.
	soon = 30 * time.Microsecond
)

type frame struct {
	arrives time.Duration
	size    int
	data    [offloadHeader + frameSize]byte
}

var frames = sync.Pool{New: func() any { return new(frame) }}

type line struct {
	began    time.Time
	sockets  [2]*os.File
	cut      atomic.Bool
	overruns atomic.Int64
}

// Line carries frames between two interfaces of this namespace, given by index, until
// the process ends. Their senders must not use segmentation offload.
func Line(interfaces [2]int, shape Shape, random *rand.Rand) (_ Wire, err error) {
	l := &line{began: time.Now()}
	for i, index := range interfaces {
		if l.sockets[i], err = openPacketSocket(index); err != nil {
			return nil, fmt.Errorf("opening a packet socket for the delay line: %w", err)
		}
	}
	for i := range l.sockets {
		alarm, err := newAlarm()
		if err != nil {
			return nil, err
		}
		held := make(chan *frame, mostHeld)
		go l.receive(l.sockets[i], &schedule{Shape: shape, random: rand.New(rand.NewPCG(random.Uint64(), 0))}, held)
		go l.deliver(held, alarm, l.sockets[1-i])
	}
	return l, nil
}

func openPacketSocket(index int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, socketBuffer) != nil { // It needs real root.
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
	}
	return os.NewFile(uintptr(fd), "packet socket"), errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_VNET_HDR, 1),
		unix.Bind(fd, &unix.SockaddrLinklayer{Ifindex: index, Protocol: binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})}))
}

func (l *line) receive(socket *os.File, s *schedule, held chan<- *frame) {
	for f := new(frame); ; {
		var err error
		if f.size, err = socket.Read(f.data[:]); err != nil { // Once for each time that the interface goes down.
			time.Sleep(time.Millisecond)
			continue
		}
		var ok bool
		if f.arrives, ok = s.admit(time.Since(l.began), f.size-offloadHeader); !ok {
			continue
		}
		select {
		case held <- f:
			f = frames.Get().(*frame)
		default:
			l.overruns.Add(1)
		}
	}
}

func (l *line) deliver(held <-chan *frame, alarm alarm, socket *os.File) {
	for f := range held {
		if early := f.arrives - time.Since(l.began); early > soon {
			alarm.sleep(early)
		}
		if !l.cut.Load() {
			_, _ = socket.Write(f.data[:f.size]) // It fails while the far end is down.
		}
		frames.Put(f)
	}
}

func (l *line) Cut(cut bool) error {
	l.cut.Store(cut)
	return nil
}

func (l *line) Overruns() int64 {
	for _, socket := range l.sockets {
		raw, _ := socket.SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			if stats, err := unix.GetsockoptTpacketStats(int(fd), unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
				l.overruns.Add(int64(stats.Drops)) // Reading resets them.
			}
		})
	}
	return l.overruns.Load()
}

// An alarm is a timerfd. Go's own timers can be a millisecond late, which is as long
// as many links are.
type alarm struct {
	fd   int
	file *os.File
	rung []byte
}

func newAlarm() (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return alarm{fd, os.NewFile(uintptr(fd), "timerfd"), make([]byte, 8)}, os.NewSyscallError("timerfd_create", err)
}

func (a alarm) sleep(d time.Duration) {
	if unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil) == nil {
		_, _ = a.file.Read(a.rung)
	}
}
