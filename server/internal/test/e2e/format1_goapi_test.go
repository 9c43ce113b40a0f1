package e2e

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/headcount/headcount/"

// importPublicPackages reads what this toolchain has compiled, which building the binary has cached.
func importPublicPackages(t *testing.T) (public []*types.Package) {
	goList := func(arguments ...string) []string {
		command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, arguments...)...)
		command.Stderr = t.Output()
		output, err := command.Output()
		check(t, err)
		return strings.Split(strings.TrimSpace(string(output)), "\n")
	}
	paths := slices.DeleteFunc(goList("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, module+"..."),
		func(path string) bool { return strings.Contains(path+"/", "/internal/") })
	files := goList(append([]string{"-export", "-f", "{{.Export}}"}, paths...)...)
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[slices.Index(paths, path)]) })
	for _, path := range paths {
		imported, err := compiled.Import(path)
		check(t, err)
		public = append(public, imported)
	}
	return public
}

// goAPI lists what a program can rely on, one fact a line, as Go's own api/go1.txt does.
type goAPI struct {
	// names spells each type as users do, so that moving it behind an alias changes no line.
	names map[*types.TypeName]string
	facts []string
}

func publicName(object types.Object) string {
	return strings.TrimPrefix(object.Pkg().Path(), module) + "." + object.Name()
}

func listGoAPI(t *testing.T, released []string) []string {
	api := goAPI{names: map[*types.TypeName]string{}}
	var exported []types.Object
	for _, p := range importPublicPackages(t) {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				exported = append(exported, object)
			}
		}
	}
	for _, object := range exported {
		_, isType := object.(*types.TypeName)
		if named, ok := types.Unalias(object.Type()).(*types.Named); isType && ok && isOurs(named.Obj()) {
			// Of a type's several names, the released one stays.
			if api.names[named.Obj()] == "" || slices.Contains(released, publicName(object)+" type") {
				api.names[named.Obj()] = publicName(object)
			}
		}
	}
	for _, object := range exported {
		switch name := publicName(object); object := object.(type) {
		case *types.Const:
			api.add("%s const %s = %s", name, api.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			api.add("%s var %s", name, api.spell(object.Type()))
		case *types.Func:
			api.add("%s %s", name, api.spell(object.Type()))
		case *types.TypeName:
			api.addType(name, types.Unalias(object.Type()))
			api.addImplementers(object, exported)
		}
	}
	return api.facts
}

func isOurs(object types.Object) bool {
	return object.Pkg() != nil && strings.HasPrefix(object.Pkg().Path(), module)
}

func (api *goAPI) add(format string, arguments ...any) {
	api.facts = append(api.facts, fmt.Sprintf(format, arguments...))
}

func (api *goAPI) addType(name string, of types.Type) {
	api.add("%s type", name)
	if named, ok := of.(*types.Named); !ok || !isOurs(named.Obj()) {
		api.add("%s = %s", name, api.spell(of))
		return
	}
	if types.Comparable(of) {
		api.add("%s comparable", name)
	}
	switch underlying := of.Underlying().(type) {
	case *types.Struct:
		api.addFields(name, underlying)
	case *types.Interface:
		// If users can implement it, a new method breaks them too.
		if !slices.ContainsFunc(slices.Collect(underlying.Methods()), func(method *types.Func) bool { return !method.Exported() }) {
			api.add("%s has exactly %d methods", name, underlying.NumMethods())
		}
	default:
		api.add("%s is %s", name, api.spell(underlying))
	}
	for prefix, receiver := range map[string]types.Type{"": of, "*": types.NewPointer(of)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				api.add("%s method (%s) %s %s", name, prefix, method.Obj().Name(), api.spell(method.Type()))
			}
		}
	}
}

func (api *goAPI) addFields(name string, of *types.Struct) {
	for field := range of.Fields() {
		if field.Exported() {
			api.add("%s field %s %s", name, field.Name(), api.spell(field.Type()))
		}
		if embedded, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			api.addFields(name, embedded)
		}
	}
}

// addImplementers sees what the lists of methods cannot: those that are not exported.
func (api *goAPI) addImplementers(contract *types.TypeName, exported []types.Object) {
	methods, isInterface := contract.Type().Underlying().(*types.Interface)
	for _, object := range exported {
		if _, isType := object.(*types.TypeName); !isInterface || !isType || object == contract {
			continue
		}
		for prefix, candidate := range map[string]types.Type{"": object.Type(), "*": types.NewPointer(object.Type())} {
			if types.Implements(candidate, methods) {
				api.add("%s (%s) implements %s", publicName(object), prefix, publicName(contract))
			}
		}
	}
}

// spell leaves out the names of parameters, and does not depend on how a toolchain prints types.
func (api *goAPI) spell(of types.Type) string {
	switch of := types.Unalias(of).(type) {
	case *types.Basic:
		return types.Typ[of.Kind()].Name()
	case *types.Named:
		if arguments := slices.Collect(of.TypeArgs().Types()); len(arguments) > 0 {
			return api.nameOf(of) + "[" + api.spellAll(arguments) + "]"
		}
		return api.nameOf(of)
	case *types.Pointer:
		return "*" + api.spell(of.Elem())
	case *types.Slice:
		return "[]" + api.spell(of.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", of.Len(), api.spell(of.Elem()))
	case *types.Map:
		return "map[" + api.spell(of.Key()) + "]" + api.spell(of.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[of.Dir()] + api.spell(of.Elem())
	case *types.Signature:
		parameters := api.spellAll(typesOf(of.Params()))
		if of.Variadic() {
			parameters += "..."
		}
		return strings.TrimSuffix("func("+parameters+") ("+api.spellAll(typesOf(of.Results()))+")", " ()")
	case *types.Interface:
		if of.Empty() {
			return "any"
		}
	}
	return of.String()
}

// nameOf also lists the members of a type that users can reach but not name.
func (api *goAPI) nameOf(named *types.Named) string {
	switch object := named.Obj(); {
	case object.Pkg() == nil:
		return object.Name()
	case !isOurs(object):
		return publicName(object)
	case api.names[object] == "":
		api.names[object] = "internal." + object.Name()
		api.addType(api.names[object], named)
	}
	return api.names[named.Obj()]
}

func (api *goAPI) spellAll(list []types.Type) string {
	var spelled []string
	for _, of := range list {
		spelled = append(spelled, api.spell(of))
	}
	return strings.Join(spelled, ", ")
}

func typesOf(tuple *types.Tuple) (list []types.Type) {
	for variable := range tuple.Variables() {
		list = append(list, variable.Type())
	}
	return list
}
