// This is the page's entry point. The server renders all text, and the scripts only draw charts and keep the page current.

import "./chart.js";
import { startControls } from "./controls.js";
import { startRefreshing } from "./refresh.js";

startRefreshing();
startControls();
