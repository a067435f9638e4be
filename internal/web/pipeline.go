package web

func (r *routes) pipelineRoutes() {}
