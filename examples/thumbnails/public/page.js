import { byId } from "./common.js";
import { timeLightRoute } from "./latency.js";
import { requireLogin } from "./login.js";
import { addPictures } from "./uploads.js";

byId("pictures").onchange = ({ target }) => {
  addPictures([...target.files]);
  target.value = "";
};

timeLightRoute();
await requireLogin("");
byId("studio").hidden = false;
