package place

import "context"

// local gives each site the titles that its own region asks for most.
func (s *search) local(ctx context.Context) {
	if _, err := s.try(ctx, s.localLayout(), nil); err == nil {
		s.endRound()
	}
}

func (p *problem) localLayout() layout {
	wanted := make([][]item, len(p.Sites))
	for t := range p.titles {
		for _, r := range p.requestsOf(t) {
			items := wanted[r.region]
			if len(items) == 0 || items[len(items)-1].title != int32(t) {
				items = append(items, item{title: int32(t)})
			}
			items[len(items)-1].density += r.count / p.size[t]
			wanted[r.region] = items
		}
	}
	l := p.emptyLayout()
	for site, items := range wanted {
		packed, _ := p.pack(items, p.Sites[site].Storage)
		for _, it := range packed {
			l.add(int(it.title), site)
		}
	}
	return l
}
