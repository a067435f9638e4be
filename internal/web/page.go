package web

func (r *routes) pageRoutes() {}
