import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from hierviz.errors import InputError
from hierviz.saliency.regions.files import find_region_files, read_regions
from hierviz.saliency.regions.index import ImageSizes
from hierviz.saliency.regions.shapes import run_lengths, run_mask

NIH_HEADER = "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
VINDR = "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n"
PATCH = np.zeros((6, 10), bool)
PATCH[1:3, 4:9] = True


def from_text(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_regions(tmp_path / name)


def from_json(tmp_path, content):
    return from_text(tmp_path, "regions.json", json.dumps(content))


def encoded(mask):
    code = coco.encode(np.asfortranarray(mask, dtype=np.uint8))
    return {"size": list(mask.shape), "counts": code["counts"].decode()}


def test_run_lengths_undo_pycocotools():
    random = np.random.default_rng(0)
    for share in (0, 0.002, 0.5, 0.99, 1):
        mask = random.random((70, 53)) < share
        assert np.array_equal(
            run_mask((70, 53), run_lengths(encoded(mask)["counts"], (70, 53))), mask
        )


@pytest.mark.parametrize(
    "image",
    [
        "patient1_study2_view1_frontal",
        "CheXpert-v1.0/valid/patient1/study2/view1_frontal.jpg",
        r"C:\data\val\Patient1\study2\view1_frontal.JPG",
    ],
)
def test_chexlocalize_ids_and_spellings_match_paths_and_labels(tmp_path, image):
    contour = [[4, 1], [8, 1], [8, 2], [4, 2]]
    entry = {"img_size": [6, 10], "Airspace Opacity": [contour]}
    regions = from_json(tmp_path, {"patient1_study2_view1_frontal": entry})
    assert np.array_equal(regions.find(image, "lung_opacity").mask(), PATCH)
    assert not regions.find(image, "Edema").mask().any()
    assert regions.find("patient2/study2/view1_frontal.jpg", "Lung Opacity") is None


@pytest.mark.parametrize(
    "drawn",
    [
        {"bbox": [4, 1, 5, 2]},
        {"bbox": [4, 1, 5, 2], "segmentation": []},
        {"bbox": [0, 0, 9, 5], "segmentation": [[4, 1, 9, 1, 9, 3, 4, 3]]},
        {"segmentation": encoded(PATCH)},
        {"segmentation": {"size": [6, 10], "counts": [25, 2, 4, 2, 4, 2, 4, 2, 4, 2, 9]}},
    ],
)
def test_every_coco_form_gives_the_same_region(tmp_path, drawn):
    content = {
        "images": [{"id": 7, "file_name": "images/a.jpg", "height": 6, "width": 10}],
        "categories": [{"id": 3, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": 3, **drawn}],
    }
    assert np.array_equal(from_json(tmp_path, content).find("a", "Cat").mask(), PATCH)


@pytest.mark.parametrize(
    "text",
    [
        NIH_HEADER + "a.png,Effusion,100.2,200,50,30.4\na.png,Effusion,500,600,10,10\n",
        'Image Index,Finding Label,"Bbox [x,y,w,h]",,,\n'
        "a.png,Effusion,100.2,200,50,30.4\na.png,effusion,500,600,10,10\n",
        "Boxes\r\n\r\nImage Index;Finding Label;Bbox [x;y;w;h]\r\n"
        "a.png;Effusion;100,2;200;50;30,4\r\n\r\n a.png ;Effusion;500;600;10;10\r\n",
        "finding,image,left,top,width,height,image_width,image_height\n"
        "Effusion,a,100.2,200,50,30.4,1024,1024\nEffusion,a,500,600,10,10,1024,1024\n",
    ],
)
def test_box_tables_as_people_save_them(tmp_path, text):
    expected = np.zeros((1024, 1024), bool)
    expected[200:230, 100:150] = expected[600:610, 500:510] = True
    region = from_text(tmp_path, "boxes.csv", text).find("images/a.jpg", "Pleural Effusion")
    assert np.array_equal(region.mask(), expected)


@pytest.mark.parametrize(
    "text",
    [
        VINDR
        + "b,No finding,14,R2,,,,\na,Mass,8,R1,4.0,1.0,9.0,3.0\nelsewhere,Mass,8,R1,1,1,90,90",
        "image_id,class_name,x_min,y_min,x_max,y_max,width,height\na,Mass,4,1,9,3,10,6",
        "image,label,x1,y1,x2,y2,width,height\na,Mass,4,1,9,3,5,2",
        "image,finding,x,y,w,h\na,Mass,0.4,0.167,0.5,0.333",
        "image,finding,x,y,w,h,image_width,image_height\na,Mass,0.4,0.167,0.5,0.333,10,6",
        VINDR + "a,Mass,8,R1,0.4,0.167,0.9,0.5",
    ],
)
def test_boxes_by_their_corners_or_in_shares_take_the_images_size(tmp_path, text):
    Image.fromarray(PATCH).save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text(text, encoding="utf-8")
    sizes = ImageSizes(np.array(["cat/a.png"]), np.array([str(tmp_path / "a.png")]))
    regions = read_regions(tmp_path / "boxes.csv", sizes=sizes)
    assert len(regions) == 1
    assert np.array_equal(regions.find("cat/a.png", "Mass").mask(), PATCH)


def test_boxes_drawn_on_larger_copies_are_refused(tmp_path):
    (tmp_path / "boxes.csv").write_text(VINDR + "a,Mass,8,R1,4,1,900,300", encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2.* 10 x 6 pixels. Add the columns image_width"):
        read_regions(tmp_path / "boxes.csv", sizes=ImageSizes(np.array(["a"]), None, (6, 10)))


def test_nih_boxes_are_found_beside_the_data(shared_data):
    regions = read_regions(*find_region_files(shared_data / "nih-cxr"))
    assert len(regions) == 984
    rows, columns = regions.find("00013118_008", "Atelectasis").mask().nonzero()
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (225, 547, 311, 625)


@pytest.mark.parametrize(
    "place",
    ["data", "", "CheXlocalize", "chexlocalize/CheXlocalize", "data/cheXlocalize_dataset"],
)
def test_chexlocalize_is_found_around_chexpert_with_one_file_a_split(tmp_path, place):
    for folder in ("data/CheXpert-v1.0-small/valid/patient64541", "photos/valid/cats", place):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    names = ["gt_annotations_test.json", "gt_segmentations_val.json", "gt_annotations_val.json"]
    for name in [*names, "hb_segmentations_test.json", "gradcam_segmentations_val.json"]:
        (tmp_path / place / name).touch()
    assert find_region_files(tmp_path / "data") == [tmp_path / place / name for name in names[:2]]
    if place != "CheXlocalize":
        assert find_region_files(tmp_path / "photos") == []


def transparent(mask):
    return Image.fromarray(np.dstack([0 * mask] * 3 + [255 * mask]).astype(np.uint8))


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("cat/a.png", Image.fromarray(PATCH)),
        ("a_mask.png", Image.fromarray(PATCH.astype(np.uint8))),
        ("a.png", Image.fromarray(PATCH.astype(np.uint16))),
        ("train/cat/a.png", transparent(PATCH)),
        ("Cat/a.jpg", Image.fromarray(255 * PATCH.astype(np.uint8))),
    ],
)
def test_mask_folders(tmp_path, name, picture):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    picture.save(tmp_path / name)
    (tmp_path / ".hidden.png").write_bytes(b"not an image")
    assert np.array_equal(read_regions(tmp_path).find("train/cat/a.jpeg", "cat").mask(), PATCH)


def test_a_mask_under_one_finding_is_not_anothers(tmp_path):
    (tmp_path / "Edema").mkdir()
    Image.fromarray(PATCH).save(tmp_path / "Edema" / "a.png")
    assert not read_regions(tmp_path).find("a", "Cardiomegaly").mask().any()


def test_a_region_that_fits_two_images_is_refused(tmp_path):
    regions = from_json(tmp_path, {"1": {"cat": encoded(PATCH)}})
    assert list(regions.for_cases(["dog/1.png", "cat/1.png"], ["dog", "cat"])) == [1]
    with pytest.raises(InputError, match="matches both"):
        regions.for_cases(["train/cat/1.png", "test/cat/1.png"], ["cat", "cat"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1, 2], "neither a CheXlocalize"),
        ({}, "holds no regions"),
        ({"a": {"cat": [[[1, 1], [2, 2]]]}}, "image 'a', lacks 'img_size'"),
        ({"a": {"img_size": [6, 0]}}, "not two positive"),
        ({"a": {"img_size": [10**6, 10**6]}}, "the limit is"),
        ({"a": {"img_size": [6, 6], "cat": [[[1, 1], [1e12, 2]]]}}, "far outside"),
        ({"a": {"img_size": [6, 6], "cat": [[1, 1], [2, 2]]}}, r"\[x, y\] points"),
        ({"a": {"cat": {"size": [6, 10], "counts": "5"}}}, "does not cover 6 x 10"),
        ({"a": {"cat": {"size": [6, 10], "counts": "é"}}}, "damaged"),
        ({"annotations": [{"image_id": 1}], "images": [], "categories": []}, "annotation 1"),
    ],
)
def test_faulty_json_names_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        from_json(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NIH_HEADER + "a.png,Mass,1,2,3,4\nb.png,Mass,1,2,-3,4\n", "line 3.*positive width"),
        (NIH_HEADER + "a.png,Mass,1,2,3,4\nb.png,,1,2,3,4\n", "line 3.*must give the finding"),
        (NIH_HEADER + "a.png,Mass,2000,2,3,4\n", "outside its 1024 x 1024"),
        ("image,finding,x,y,w,h\na.png,Mass,1,2,3,4\n", "does not say how large"),
        ("image,finding,x,y,w,h,image_width\na,Mass,1,2,3,4,9\n", "no column for 'image_height'"),
        ("image,finding,x_min,y_min,x_max\na,Mass,1,2,3\n", "no column for 'y_max'"),
        (VINDR + "a,Mass,8,R1,,,,\n", "line 2.*must give the x"),
    ],
)
def test_faulty_box_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, "boxes.csv", text)
