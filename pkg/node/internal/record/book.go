package record

import (
	"context"

	"github.com/kubeferry/kubeferry/internal/node/etcd"
	"github.com/kubeferry/kubeferry/internal/node/step"
	"github.com/kubeferry/kubeferry/pkg/node/internal/orders"
	"github.com/kubeferry/kubeferry/pkg/node/internal/session"
)

const bookKey Key[orders.Book] = Prefix + "orders"

// ReadBook returns the cluster's orders, on a server.
func ReadBook(ctx context.Context, s *session.Session) (book orders.Book, err error) {
	err = s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		if book, err = bookKey.Get(ctx, c); err != nil || book.Revision == 0 {
			return err
		}
		book, err = current(ctx, c, book)
		return err
	})(ctx)
	return book, err
}

// current voids a book from before a restore or a recovery: its orders were meant for other data.
func current(ctx context.Context, c etcd.Client, book orders.Book) (orders.Book, error) {
	if err := orders.CheckFormat("the cluster's orders", book.Format); err != nil {
		return orders.Book{}, step.Fatal(err)
	}
	now, err := c.Cluster(ctx)
	if err != nil {
		return orders.Book{}, step.Unknown(err)
	}
	if book.Cluster != now.ID {
		return orders.Book{Format: orders.Format, Cluster: now.ID}, nil
	}
	return book, nil
}

// ChangeBook changes the orders, unless another node did so first.
func ChangeBook(
	ctx context.Context, s *session.Session, change func(orders.Book) (orders.Book, error),
) (book orders.Book, err error) {
	err = s.WithEtcd(func(ctx context.Context, c etcd.Client) error {
		var stored string
		if book, stored, err = bookKey.read(ctx, c); err != nil {
			return err
		}
		if book, err = current(ctx, c, book); err != nil {
			return err
		}
		if book, err = change(book); err != nil || encode(book) == stored {
			return err
		}
		return c.Swap(ctx, string(bookKey), stored, encode(book))
	})(ctx)
	return book, err
}
